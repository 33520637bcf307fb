"""The HSIC penalty, and the network that is trained on it."""
