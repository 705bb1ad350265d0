"""Timing: the timers, and how many samples to take with them."""
