import json

import pytest

from stridewatch.importers.options import Options
from stridewatch.importers.reading import read_file


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Write text, bytes or JSON to a file, in a current folder that is no checkout."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))

    def write(content, name="results.txt"):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def read(save):
    return lambda content, **options: read_file(save(content), Options(**options))
