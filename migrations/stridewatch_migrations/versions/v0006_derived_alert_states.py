"""An alert's state is worked out from runs and rules, so what was decided about it is kept apart."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("alerts", sa.Column("decision", sa.Text(), nullable=True))
    op.add_column("alerts", sa.Column("decided_after", sa.Integer(), nullable=True))
    op.add_column("alerts", sa.Column("bisected", sa.Boolean(), server_default="false", nullable=False))
    op.add_column("alerts", sa.Column("bisected_time", sa.DateTime(timezone=True), nullable=True))
    op.create_foreign_key("fk_alerts_decided_after", "alerts", "runs", ["decided_after"], ["id"])
    # A state was someone's decision unless the last move was one that runs made.
    op.execute("""
        UPDATE alerts SET
            bisected = EXISTS (SELECT FROM alert_events WHERE alert_id = alerts.id AND note ~ '^Job \\d+ bisected'),
            decision = CASE WHEN state <> 'open' AND coalesce((
                SELECT note FROM alert_events WHERE alert_id = alerts.id AND state NOTNULL ORDER BY id DESC LIMIT 1
            ), '') !~ '^(Its run no|No longer)' THEN state END
    """)
    op.execute("""
        UPDATE alerts SET decided_after = (
            SELECT id FROM runs WHERE stream_id = alerts.stream_id AND mainline
            ORDER BY ordered_at DESC, id DESC LIMIT 1
        ) WHERE decision = 'fixed'
    """)

    op.add_column("alert_cases", sa.Column("metric", sa.Text(), server_default="", nullable=False))
    op.add_column("alert_cases", sa.Column("faults", postgresql.ARRAY(sa.Text()), server_default="{}", nullable=False))
    op.add_column("alert_cases", sa.Column("from_history", sa.Boolean(), server_default="false", nullable=False))
    op.add_column("alert_cases", sa.Column("ended_in", sa.Integer(), nullable=True))
    op.drop_column("alert_cases", "clear_runs")
    op.drop_constraint("pk_alert_cases", "alert_cases")
    op.create_primary_key("pk_alert_cases", "alert_cases", ["alert_id", "series_id", "kind", "metric"])
    op.execute(r"UPDATE alert_cases SET from_history = true WHERE message ~ ' (stepped|crept over \d+ runs) from '")

    op.add_column("rules", sa.Column("lapsed", sa.Boolean(), server_default="false", nullable=False))
    op.execute("UPDATE rules SET lapsed = true WHERE CAST(rule ->> 'expires' AS timestamptz) <= now()")
