from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from stridewatch_service.database.base import Base, Key, Now


class Token(Base):
    """A token with no project is the service's admin token, which reaches every project."""

    __tablename__ = "tokens"

    id: Mapped[Key]
    project_id: Mapped[int | None] = mapped_column(ForeignKey("projects.id"), index=True)
    name: Mapped[str]
    role: Mapped[str]
    digest: Mapped[bytes] = mapped_column(unique=True)
    created_at: Mapped[Now]
    revoked_at: Mapped[datetime | None]
