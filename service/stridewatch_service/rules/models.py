from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from stridewatch_service.database.base import Base, Key, Now


class RuleRow(Base):
    __tablename__ = "rules"

    id: Mapped[Key]
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), index=True)
    rule: Mapped[dict[str, Any]]
    created_by: Mapped[str]
    created_at: Mapped[Now]
    lapsed: Mapped[bool] = mapped_column(server_default="false", doc="It has expired, and that has been acted on.")
