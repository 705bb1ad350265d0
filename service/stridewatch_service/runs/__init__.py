"""Runs: taking them in, keeping them whole, and listing them."""
