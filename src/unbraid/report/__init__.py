"""Result objects as terminal text, JSON and HTML."""
