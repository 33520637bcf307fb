"""Templates and their labels: checks, file readers, splits and synthetic data."""
