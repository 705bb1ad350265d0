"""The series that other streams have for a run's cases."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from sqlalchemy.orm import Session

from stridewatch.analysis.measurements.points import Points, absent_points
from stridewatch.schema.run import Run
from stridewatch_service.database.bulk import fetch_binary
from stridewatch_service.runs.models import RunRow, Stream
from stridewatch_service.series.arrays import ID, RunPoints
from stridewatch_service.verdicts.baselines import Lineage
from stridewatch_service.verdicts.history import load_points

MOST_STREAMS = 4  # of each sort, for one case
_SERIES = "SELECT stream_id, case_id, unit, timer, id FROM series WHERE stream_id = ANY(%s) AND case_id = ANY(%s)"


@dataclass(frozen=True)
class Match:
    """A stream's series for some of the judged run's results, by their positions."""

    stream: Stream
    timer: str | None  # that of the series, where it is not the results' own
    series: dict[int, int]


def find_matches(
    session: Session, row: RunRow, run: Run, own: RunPoints, streams: dict[int, Stream], positions: list[int]
) -> tuple[list[Match], list[Match]]:
    """Those that can be compared with the run and those that cannot, each with the most cases first."""
    of_case = defaultdict(list)
    for position in positions:
        of_case[run.results[position].case.id].append(position)
    found: defaultdict[tuple[int, str | None], dict[int, int]] = defaultdict(dict)
    for stream_id, case_id, unit, timer, series_id in fetch_binary(session, _SERIES, list(streams), list(of_case)):
        for position in of_case[case_id]:
            result = run.results[position]
            alike = (unit, timer) == (result.canonical_unit, result.timer or run.timer)
            alike &= place_of(streams[stream_id]) == place_of(row.stream)
            if series_id != own.series_ids[position]:
                found[stream_id, None if alike else timer][position] = series_id
    matches = [Match(streams[stream_id], timer, series) for (stream_id, timer), series in found.items()]
    matches.sort(
        key=lambda match: (-len(match.series), match.stream.device_model != run.device.model, -match.stream.id)
    )
    return [match for match in matches if match.timer is None], [match for match in matches if match.timer]


def place_of(stream: Stream) -> tuple[str, ...]:
    return stream.device_kind, stream.device_model, stream.timer, stream.environment


def match_points(session: Session, match: Match, lineage: Lineage, run: Run) -> Points:
    series_ids, now = np.array(list(match.series.values()), ID), [run.results[at] for at in match.series]
    return load_points(session, lineage.runs[::-1], series_ids, now)


def widened(points: Points, match: Match, run: Run) -> Points:
    wide = absent_points((len(points), len(run.results)))
    wide[:, list(match.series)] = points
    return wide
