"""Whole jobs, composed from the layers below. Each returns a result object."""
