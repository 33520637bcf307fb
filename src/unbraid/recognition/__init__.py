"""How well embeddings tell identities apart: scores, DET, EER and its interval."""
