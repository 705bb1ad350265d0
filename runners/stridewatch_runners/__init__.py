"""Everything that executes kernels, from a single case to a fleet of runners."""
