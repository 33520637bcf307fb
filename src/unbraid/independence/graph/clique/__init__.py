"""The bounded search for a maximum clique."""
