"""Learning a scheme from labelled samples: whitening, width, code, key length and a rehearsal."""
