"""A webhook may have a name, since its URL is never shown."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("webhooks", sa.Column("name", sa.Text(), nullable=True))
