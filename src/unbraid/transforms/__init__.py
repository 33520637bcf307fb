"""scikit-learn transformers that reduce the dependence between features."""
