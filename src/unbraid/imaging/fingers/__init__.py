"""From a raw finger image to a map of its veins."""
