"""HSIC for every pair of features: its definition, the fast path, and its nulls."""
