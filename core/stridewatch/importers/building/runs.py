"""From a draft to a run, with an id that follows from its content."""

import hashlib
import json
import re
import shlex
import uuid
from typing import Any

from stridewatch.importers.building.commits import CommitFinder
from stridewatch.importers.building.results import ResultBuilder
from stridewatch.importers.decoding.tables import fold
from stridewatch.importers.drafts import Draft, one_run
from stridewatch.importers.errors import quoted
from stridewatch.importers.names import device_kind, impl_name, likely_reference, shorten
from stridewatch.importers.notes import Notes
from stridewatch.importers.options import Options
from stridewatch.schema.run import Commit, Device, Result, Run

_NAMESPACE = uuid.UUID("7d0c5b1e-52f4-4b0a-9d57-6c1f3e8a2b94")
_MAX_FILTERS = 1_000


def build_run(draft: Draft, options: Options, notes: Notes, commits: CommitFinder) -> Run:
    builder = ResultBuilder(options, notes)
    for measurement in one_run(draft.measurements):
        builder.add(measurement)
    results = builder.results()
    time = draft.time or options.date
    # A file with several suites or environments keeps them apart, under the name that the user gave.
    environment = "/".join(filter(None, [options.environment, draft.environment]))
    optional: dict[str, Any] = {
        "commit": draft.commit and commits.find(draft.commit, time),
        "environment": _label(environment),
        "filters": _filters(draft, results),
        "reference": _reference(results, options, notes),
        "time": time,
        "software": {name: _label(version) for name, version in sorted(draft.software.items()) if _label(version)},
        "warnings": builder.warnings(),
    }
    run = Run(
        id=_NAMESPACE,
        source="imported",
        suite=_label(options.suite or draft.suite),
        timer=draft.timer,
        device=_device(draft, options, notes),
        results=results,
        **{name: value for name, value in optional.items() if value},
    )
    return _identified(run)


def at_commit(run: Run, commit: Commit) -> Run:
    """The run under another commit, and so under another id."""
    return _identified(run.model_copy(update={"commit": commit}))


def _identified(run: Run) -> Run:
    """Defaults are left out of the hash, so that a field added to the schema changes no id."""
    content = run.model_dump(mode="json", exclude_defaults=True, exclude={"id"} if run.source == "imported" else None)
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    return run.model_copy(update={"id": uuid.uuid5(_NAMESPACE, digest)})


def _label(text: str | None) -> str | None:
    return shorten(text or "", 255) or None


def _device(draft: Draft, options: Options, notes: Notes) -> Device:
    named = _label(draft.device)
    # A host's CPU says nothing of where a kernel ran, so the user's word replaces it.
    if options.device and (named is None or draft.device_kind == "cpu"):
        model, kind = shorten(options.device, 255), device_kind(options.device)
    elif named:
        model, kind = named, draft.device_kind or device_kind(named)
        if options.device:
            notes.count("runs that keep the device which the file names, whatever --device says")
    else:
        model = kind = "unknown"
        notes.say("the file names no device model; pass --device, or results from different GPUs will share a series")
    card = _label(draft.card)
    return Device(kind=kind, model=model, uuid=card) if card else Device(kind=kind, model=model)


def _reference(results: list[Result], options: Options, notes: Notes) -> str | None:
    impls = {result.case.impl for result in results}
    if options.reference:
        reference = impl_name(options.reference)
        if reference not in impls:
            reference = next((impl for impl in sorted(impls) if fold(impl) == fold(reference)), reference)
        if reference not in impls:
            notes.count(f"runs that have no impl {quoted(reference)} to be the reference")
        return reference
    likely = likely_reference(impls)
    if likely is None and len(impls) > 1:
        notes.warn("no impl is known to be the reference; pass --reference IMPL to judge the others against it")
    return likely


def _filters(draft: Draft, results: list[Result]) -> list[str]:
    if draft.covers == "suite":
        return []
    terms = {
        f"id={result.case.id}" if draft.covers == "cases" else shlex.quote(f"op={_glob(result.case.op)}")
        for result in results
    }
    return sorted(terms) if len(terms) <= _MAX_FILTERS else []


def _glob(name: str) -> str:
    name = re.sub(r"['*]", "?", name)
    return name if len(name) < 900 else f"{name[:900]}*"
