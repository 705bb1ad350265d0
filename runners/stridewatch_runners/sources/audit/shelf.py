"""Keeps each overload's samples on disk. OpInfo takes seconds to import and starts CUDA, so no worker imports it."""

import hashlib
import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import torch

from stridewatch.errors import InputError
from stridewatch_runners.home import default_home
from stridewatch_runners.sources.audit.samples import Samples

_CHOOSERS = ("adapting", "choosing", "gathering", "growing", "opinfo", "samples")


def samples_of(names: Sequence[str]) -> dict[str, Samples]:
    """Those that this torch has not been asked for before are gathered first, by a process of their own."""
    if missing := [name for name in names if not place_of(name).exists()]:
        gathering = subprocess.run(
            [sys.executable, "-Pm", f"{__package__}.gathering", *missing],
            env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
            errors="replace",
        )
        if gathering.returncode:
            last = gathering.stderr.strip().rpartition("\n")[2] or f"status {gathering.returncode}"
            raise InputError(f"cannot gather samples from torch's OpInfo: {last}")
    return {name: pickle.loads(place_of(name).read_bytes()) for name in names}


def place_of(name: str) -> Path:
    # Some file systems would not tell `add.Tensor` from `add.tensor`.
    return _folder() / f"{name}-{hashlib.blake2b(name.encode(), digest_size=2).hexdigest()}.pickle"


@cache
def _folder() -> Path:
    """Another torch, or other code for choosing, has other samples."""
    code = b"".join(Path(__file__).with_name(f"{module}.py").read_bytes() for module in _CHOOSERS)
    return default_home() / "samples" / f"{torch.__version__}-{hashlib.blake2b(code, digest_size=6).hexdigest()}"
