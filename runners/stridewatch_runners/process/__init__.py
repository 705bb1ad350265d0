"""The supervisor, its workers and their protocol."""
