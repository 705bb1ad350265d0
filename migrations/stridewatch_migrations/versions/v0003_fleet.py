"""Runners, their jobs and logs, and what queues jobs."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "github_secrets",
        sa.Column("project_id", sa.Integer(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_github_secrets_project_id")),
        sa.PrimaryKeyConstraint("project_id", name=op.f("pk_github_secrets")),
    )
    op.create_table(
        "runners",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("project_id", sa.Integer(), nullable=False),
        sa.Column("uuid", sa.Uuid(), nullable=False),
        sa.Column("card", postgresql.JSONB(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_runners_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_runners")),
        sa.UniqueConstraint("project_id", "uuid", name=op.f("uq_runners_project_id_uuid")),
    )
    op.create_table(
        "triggers",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("project_id", sa.Integer(), nullable=False),
        sa.Column("trigger", postgresql.JSONB(), nullable=False),
        sa.Column("next_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_triggers_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_triggers")),
    )
    op.create_index(op.f("ix_triggers_next_at"), "triggers", ["next_at"])
    op.create_index(op.f("ix_triggers_project_id"), "triggers", ["project_id"])
    op.create_table(
        "job_logs",
        sa.Column("id", sa.BigInteger(), nullable=False),
        sa.Column("job_id", sa.Integer(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=True),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_job_logs_job_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_job_logs")),
        sa.UniqueConstraint("job_id", "attempt", "number", name=op.f("uq_job_logs_job_id_attempt_number")),
    )
    op.add_column("jobs", sa.Column("needs", postgresql.JSONB(), nullable=True))
    op.add_column("jobs", sa.Column("digest", sa.LargeBinary(), nullable=True))
    op.add_column("jobs", sa.Column("priority", sa.Integer(), server_default="0", nullable=False))
    op.add_column("jobs", sa.Column("faults", sa.Integer(), server_default="0", nullable=False))
    op.add_column("jobs", sa.Column("lease_seconds", sa.Double(), nullable=True))
    op.add_column("jobs", sa.Column("runner_id", sa.Uuid(), nullable=True))
    op.add_column("jobs", sa.Column("card", postgresql.JSONB(), nullable=True))
    op.add_column("jobs", sa.Column("result", postgresql.JSONB(), nullable=True))
    op.add_column("jobs", sa.Column("run_id", sa.Integer(), nullable=True))
    op.add_column("jobs", sa.Column("alert_id", sa.Integer(), nullable=True))
    op.add_column("jobs", sa.Column("created_by", sa.Text(), nullable=True))
    op.add_column("jobs", sa.Column("approved_by", sa.Text(), nullable=True))
    op.add_column("jobs", sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("jobs", sa.Column("started_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("jobs", sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True))
    op.create_index("ix_jobs_alert_id", "jobs", ["alert_id"], postgresql_where=sa.text("alert_id IS NOT NULL"))
    op.create_index("ix_jobs_digest", "jobs", ["digest"], postgresql_where=sa.text("digest IS NOT NULL"))
    op.create_index("ix_jobs_fleet", "jobs", ["project_id", "id"], postgresql_where=sa.text("needs IS NOT NULL"))
    op.create_index("ix_jobs_run_id", "jobs", ["run_id"], postgresql_where=sa.text("run_id IS NOT NULL"))
    op.create_index("ix_jobs_running", "jobs", ["runner_id"], postgresql_where=sa.text("state = 'running'"))
    op.create_index(
        "ix_jobs_unfinished",
        "jobs",
        ["project_id", "digest"],
        unique=True,
        postgresql_where=sa.text("state IN ('held', 'queued', 'running') AND needs IS NOT NULL"),
    )
    op.create_foreign_key(op.f("fk_jobs_run_id"), "jobs", "runs", ["run_id"], ["id"], ondelete="SET NULL")
    op.create_foreign_key(op.f("fk_jobs_alert_id"), "jobs", "alerts", ["alert_id"], ["id"], ondelete="SET NULL")
