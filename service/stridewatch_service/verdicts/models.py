from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from stridewatch_service.database.base import Base


class VerdictRow(Base):
    __tablename__ = "verdicts"

    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    baseline_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id"), index=True)
    by_ancestry: Mapped[bool] = mapped_column(doc="False where there was no baseline, or commit times chose it.")
    failing: Mapped[int] = mapped_column(doc="How many findings fail it.")
    wrong_operators: Mapped[int] = mapped_column(server_default="0", doc="With a wrong result or a crash.")
    slow_operators: Mapped[int] = mapped_column(server_default="0")
    data: Mapped[bytes] = mapped_column(doc="The verdict, as packed JSON.")
    judged_at: Mapped[datetime]
