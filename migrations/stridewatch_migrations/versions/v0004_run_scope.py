"""Every way in which a run's cases were chosen."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("runs", sa.Column("layouts", postgresql.ARRAY(sa.Text()), server_default="{}", nullable=False))
    op.add_column("runs", sa.Column("narrowed", postgresql.JSONB(), server_default="{}", nullable=False))
    op.add_column("runs", sa.Column("shard", sa.Text(), nullable=True))
