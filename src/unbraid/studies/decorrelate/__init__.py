"""Fitting one transform."""
