"""A table of no particular tool."""
