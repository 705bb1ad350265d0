"""Commits checked out, set up and built, for the fleet and for paired comparisons."""
