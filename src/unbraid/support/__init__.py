"""Plumbing that every layer shares. It imports nothing heavy."""
