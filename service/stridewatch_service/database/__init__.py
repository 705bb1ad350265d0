"""Connections, transactions, migrations and wake-up signals."""
