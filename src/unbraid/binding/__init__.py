"""Key binding: the zero-leakage cryptosystem of the paper's section 4, made deployable."""
