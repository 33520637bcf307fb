"""A database of users: their records, attempts and recovery codes. See docs/store.md."""
