"""Verdicts, written out for people."""
