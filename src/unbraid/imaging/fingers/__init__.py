"""What only a raw frame of a finger needs: its outline, unwrapping, and settling the sensor."""
