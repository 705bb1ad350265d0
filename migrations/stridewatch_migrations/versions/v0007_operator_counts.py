"""How many operators each verdict finds wrong, and how many slow."""

import json

import sqlalchemy as sa
import zstandard
from alembic import op

revision = "0007"
down_revision = "0006"

_KINDS = {"wrong": ("incorrect", "crashed"), "slow": ("regression", "slower_than_reference", "layout_cliff")}


def upgrade() -> None:
    for name in _KINDS:
        op.add_column("verdicts", sa.Column(f"{name}_operators", sa.Integer(), server_default="0", nullable=False))
    connection = op.get_bind()
    read = sa.text("SELECT data FROM verdicts WHERE run_id = :run")
    write = sa.text("UPDATE verdicts SET wrong_operators = :wrong, slow_operators = :slow WHERE run_id = :run")
    for run_id, reference in connection.execute(
        sa.text("SELECT id, reference FROM runs JOIN verdicts ON run_id = id")
    ).all():
        findings = json.loads(zstandard.decompress(connection.scalar(read, {"run": run_id}))).get("findings", [])
        own = [one for one in findings if one["case"]["impl"] not in ("torch", "torch_compile", reference)]
        counts = {
            name: len({one["case"]["op"] for one in own if one["kind"] in kinds}) for name, kinds in _KINDS.items()
        }
        connection.execute(write, counts | {"run": run_id})
