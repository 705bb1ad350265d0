"""Records the distinct aten calls of a program, as it runs or from a trace of it."""
