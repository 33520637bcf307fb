"""PyTorch networks and their training. Import them only once PyTorch is known to be there."""
