"""Reads the calls out of a trace that torch's profiler exported."""
