"""The paper's autoencoder, and its training."""
