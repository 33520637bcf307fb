"""What a thief can do with stolen records."""
