"""Measurements of what a record protects: guessing cost, leakage and linkability."""
