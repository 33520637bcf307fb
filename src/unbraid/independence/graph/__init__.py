"""The independence graph."""
