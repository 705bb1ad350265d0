"""The process that imports a suite and runs its code."""
