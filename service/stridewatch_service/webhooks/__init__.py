"""Telling other systems of new and fixed alerts."""
