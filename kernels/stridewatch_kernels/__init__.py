"""Triton kernels that work straight on strides, and the built-in suites."""
