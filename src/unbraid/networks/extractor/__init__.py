"""The CNN that embeds images, and its training."""
