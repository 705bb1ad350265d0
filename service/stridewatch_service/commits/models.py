from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from stridewatch_service.database.base import Base


class Parentage(Base):
    """One edge of the commit graph."""

    __tablename__ = "parentage"
    __table_args__ = (Index(None, "project_id", "parent"),)

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), primary_key=True)
    child: Mapped[str] = mapped_column(primary_key=True)
    parent: Mapped[str] = mapped_column(primary_key=True)
