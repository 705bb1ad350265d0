"""The HTTP service on PostgreSQL, a folder a domain, in the layers that pyproject.toml lists."""
