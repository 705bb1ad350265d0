"""The log: a JSON object a line, on standard error."""

import json
import logging
import re
from collections.abc import Iterable
from datetime import UTC, datetime

_ISSUED_TOKEN = r"sw_[\w-]{20,}"
_SHORTEST_SECRET = 8  # hiding every "admin" or "1" would leave nothing to read


class JsonLines(logging.Formatter):
    """A record's `fields` become keys. Nothing logs a secret on purpose; one quoted by an error is taken out here."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        super().__init__()
        spelled = [re.escape(json.dumps(secret)[1:-1]) for secret in secrets if len(secret) >= _SHORTEST_SECRET]
        self._secret = re.compile("|".join([*spelled, _ISSUED_TOKEN]))

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return self._secret.sub("[secret]", json.dumps(line))


def start_logging(level: str, secrets: Iterable[str]) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines(secrets))
    # Libraries stay at warnings: at lower levels httpx logs each address, and a webhook's address is its secret.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("stridewatch_service").setLevel(level.upper())
