"""Networks and other extractors that turn pictures into embeddings."""
