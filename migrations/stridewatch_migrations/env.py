"""Alembic's entry point. The caller hands over a connection that is already in a transaction."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"], target_metadata=context.config.attributes.get("metadata")
)
context.run_migrations()
