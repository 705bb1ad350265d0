"""Real files of each tool, against the counts and values of their manifest."""

import json
import statistics

import pytest

from stridewatch.importers.errors import CutShort
from stridewatch.importers.options import Options
from stridewatch.importers.reading import read_file


def test_each_file_gives_its_count_and_its_value(shared):
    folder = shared / "data" / "formats"
    for entry in json.loads((folder / "manifest.json").read_text()):
        if "truncated" in entry["measurements"]["how"]:
            with pytest.raises(CutShort):
                read_file(folder / entry["file"], Options())
            continue
        reading = read_file(folder / entry["file"], Options())
        measured = [result.samples for run in reading.runs for result in run.results if result.samples]
        assert (reading.format, len(measured)) == (entry["format"], entry["measurements"]["count"]), entry["file"]
        if entry["format"] == "burn-bench":
            # Its own median is the upper middle sample, cut to whole microseconds.
            assert entry["spot"]["value"] in [int(statistics.median_high(samples)) for samples in measured]
        elif entry["spot"]:
            assert entry["spot"]["value"] in map(statistics.median, measured), entry["file"]
