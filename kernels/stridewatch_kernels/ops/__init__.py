"""A file an operator: it checks its arguments, asks for a plan and launches it. Not a public interface."""
