"""The noise that is assumed until a series' own history says otherwise."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from stridewatch.analysis.measurements.arrays import Floats, Mask

if TYPE_CHECKING:  # `detect` starts without pydantic
    from stridewatch.schema.run import Run


@dataclass(frozen=True)
class Spread:
    """A relative standard deviation. A change past the `usual` one is a doubt; past the `worst`, a finding."""

    usual: Floats
    worst: Floats


@dataclass(frozen=True)
class Machine:
    """Standard deviations between processes and between cards, each as its usual and its worst size."""

    process: tuple[float, float]
    process_us: tuple[float, float]
    card: tuple[float, float]
    least_sure: float = 0.0  # no smaller change is sure, however quiet the machine has been


# On H100s a process moves a small kernel by 0.1 to 0.2 us and a large one by up to 0.6%. Cards differ by up to 6%.
GPU = Machine(process=(0.004, 0.012), process_us=(0.12, 0.2), card=(0.008, 0.022))
_CPU = Machine(process=(0.06, 0.12), process_us=(0.0, 0.0), card=(0.06, 0.12), least_sure=0.1)
_UNKNOWN = Machine(process=(0.025, 0.07), process_us=(0.0, 0.0), card=(0.02, 0.04))
_LARGEST_OFFSET = 0.1


@dataclass(frozen=True)
class Prior:
    """For each series. `erratic` marks those whose noise has heavy tails, as all but a GPU's own timings do."""

    process: Spread
    card: Spread
    erratic: Mask
    least_sure: float


def machine_of(run: "Run") -> Machine:
    return machine_for(run.source, run.device.kind)


def machine_for(source: str, device_kind: str) -> Machine:
    if source == "imported":
        return _UNKNOWN
    return _CPU if device_kind == "cpu" else GPU


def prior_noise(level: Floats, error: Floats, machine: Machine = GPU, timed: Mask | bool = True) -> Prior:
    """`error` is NaN for a single sample, which tells nothing of how it was taken. `timed` marks microseconds."""
    unknown = np.isnan(error) & (machine is GPU)
    error = np.nan_to_num(error)
    per_us = np.where(timed & (level > 0), 1 / np.fmax(level.astype(np.float64), 1e-9), 0)

    def process(size: int) -> Floats:
        offset = np.minimum(machine.process_us[size] * per_us, _LARGEST_OFFSET)
        own = np.where(unknown, _UNKNOWN.process[size], np.hypot(machine.process[size], offset))
        spread: Floats = np.hypot(own, error * (1 + size / 2))
        return spread

    usual_card, worst_card = (np.full(level.shape, size) for size in machine.card)
    erratic = unknown | (machine is not GPU)
    return Prior(Spread(process(0), process(1)), Spread(usual_card, worst_card), erratic, machine.least_sure)
