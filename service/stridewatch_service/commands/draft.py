"""For maintainers: draft a migration from what the models have and the migrations lack.

python -m stridewatch_service.commands.draft 0004 "Add the widgets table"
"""

import sys
import tempfile
from pathlib import Path

from alembic import command

import stridewatch_service.api  # noqa: F401  (declares the tables)
from stridewatch_service.cluster.cluster import private_cluster
from stridewatch_service.database.base import Base
from stridewatch_service.database.connection import Database
from stridewatch_service.database.migrate import alembic_config, migrate


def draft(revision: str, message: str) -> None:
    with tempfile.TemporaryDirectory() as folder, private_cluster(Path(folder)) as cluster:
        engine = Database(cluster.url).engine
        migrate(engine)
        with engine.connect() as connection:
            config = alembic_config(connection)
            config.attributes["metadata"] = Base.metadata
            config.set_main_option("file_template", "v%%(rev)s_%%(slug)s")
            command.revision(config, message, autogenerate=True, rev_id=revision)


if __name__ == "__main__":
    draft(*sys.argv[1:])
