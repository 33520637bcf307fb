"""The polar code, its list decoder, and the modulation that hides symbols in coefficients."""
