"""Alerts: findings that people track across runs."""
