"""Learning the front end for embeddings."""
