from sqlalchemy.orm import Mapped, mapped_column

from stridewatch_service.database.base import Base, Key, Now


class Project(Base):
    __tablename__ = "projects"

    id: Mapped[Key]
    name: Mapped[str] = mapped_column(unique=True)
    default_branch: Mapped[str]
    public: Mapped[bool]
    repository_url: Mapped[str | None]
    created_at: Mapped[Now]
