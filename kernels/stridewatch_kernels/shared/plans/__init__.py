"""Pure functions from shapes and strides to launch plans, with no torch or Triton."""
