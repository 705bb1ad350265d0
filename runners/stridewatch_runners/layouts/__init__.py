"""Layouts: how an operand lies in memory, which ones a suite sweeps, and the memory that holds them."""
