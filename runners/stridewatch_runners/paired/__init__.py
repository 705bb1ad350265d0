"""Measuring two commits against each other on one card, and bisecting by that."""
