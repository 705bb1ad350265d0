"""Checking: what a call should return, and whether it did that and nothing else."""
