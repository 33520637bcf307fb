"""For any picture of lines, such as veins or creases: ridge maps, marks, poses and alignment."""
