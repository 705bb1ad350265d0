"""A roster knows which way its runs say is better, so that a later run cannot turn that unseen."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("rosters", sa.Column("signs", sa.LargeBinary(), nullable=True))
    series_id = " + ".join(f"(get_byte(series_ids, 4 * n + {byte}) << {8 * byte})" for byte in range(4))
    op.execute(f"""
        UPDATE rosters SET signs = (
            SELECT decode(
                string_agg(CASE better WHEN 'lower' THEN '01' WHEN 'higher' THEN 'ff' ELSE '00' END, '' ORDER BY n),
                'hex'
            )
            FROM generate_series(0, length(series_ids) / 4 - 1) n JOIN series ON series.id = {series_id}
        )
    """)
    op.alter_column("rosters", "signs", nullable=False)
