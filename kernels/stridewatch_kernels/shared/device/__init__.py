"""Triton functions that kernels call."""
