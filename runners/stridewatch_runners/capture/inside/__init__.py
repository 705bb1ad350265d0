"""What runs inside the captured program, whose Python may have torch and nothing else."""
