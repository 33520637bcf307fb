"""Which images a folder or a manifest holds, and whose they are."""
