"""The HTTP service on PostgreSQL, a folder a domain."""
