"""Queries that only pages need."""
