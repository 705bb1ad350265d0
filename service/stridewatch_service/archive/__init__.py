"""Exporting a whole project, and restoring it."""
