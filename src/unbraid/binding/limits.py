"""The largest and smallest schemes that the formats hold."""

MIN_KEY_BITS, MAX_KEY_BITS = 8, 1024
MIN_WIDTH, MAX_WIDTH = 4, 1024
MAX_FEATURES = 16_384
MAX_TRAITS = 16
MAX_SAMPLES = 255

# Verifying a finger or a palm checks thousands of secrets, and joins each capture to the others.
MIN_RIDGE_KEY_BITS, MAX_RIDGE_SAMPLES = 32, 16

# The secret bits that a code's finest level is given, however weak it is.
MAX_FINEST_BITS = 6
