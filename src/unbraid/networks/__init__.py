"""PyTorch networks and their training. Import its modules only after `require_extra("deep")`."""
