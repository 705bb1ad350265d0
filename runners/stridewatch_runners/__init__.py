"""Everything that executes kernels: layouts, checking, timing, the worker and the daemon."""
