"""The whole path on synthetic data."""
