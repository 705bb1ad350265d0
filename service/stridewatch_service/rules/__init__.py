"""Thresholds and mutes."""
