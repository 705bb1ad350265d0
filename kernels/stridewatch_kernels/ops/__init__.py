"""A file an operator: it checks the arguments as torch does, asks for a plan and launches it. Not a public interface."""
