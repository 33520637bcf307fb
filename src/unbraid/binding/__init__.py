"""What enrolling and verifying need, and nothing else."""
