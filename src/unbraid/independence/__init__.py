"""Dependence between features: kernel maps, all-pairs HSIC, its nulls, and the graph."""
