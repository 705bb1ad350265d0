"""Whether torch can use a GPU, and if there is one that it cannot use, why. Asking loads the driver."""

import warnings

import torch

from stridewatch.errors import InputError
from stridewatch_runners.driver import visible_gpus


def has_gpu() -> bool:
    """False only where there is no GPU, or it is hidden on purpose. One that cannot be used raises InputError."""
    # torch says that a driver is too old in a warning, and goes on as if there were no card.
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        if torch.cuda.is_available():
            return True
    complaints = [str(warning.message).partition(" (Triggered internally")[0] for warning in said]
    cause = next((text for text in complaints if "CUDA" in text and "stub library" not in text), None)
    try:
        gpus = [] if cause else visible_gpus()
    except InputError as error:
        gpus, cause = [], str(error)
    if gpus:
        reason = "cannot start CUDA on it" if torch.version.cuda else "was built without CUDA"
        cause = f"there is an {gpus[0].model}, but this torch {reason}"
    if cause:
        raise InputError(
            f"torch {torch.__version__} cannot use the GPU: {cause.rstrip('.')}. To do without it, pass --device cpu"
        )
    return False
