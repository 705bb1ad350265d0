"""Without a GPU, these tests run the kernels in Triton's interpreter."""

import os
from unittest.mock import patch

import pytest
import torch

_ENVIRONMENT = {} if torch.cuda.is_available() else {"TRITON_INTERPRET": "1"}

# Triton reads the variable as it is imported. It is set no longer than that, or other tests' processes would get it.
with patch.dict(os.environ, _ENVIRONMENT):
    pytest.importorskip("triton")
    import stridewatch_kernels.device.last_dim_add
    import stridewatch_kernels.ops.index_add  # noqa: F401


@pytest.fixture(autouse=True, scope="module")
def _interpret_without_a_gpu():
    with patch.dict(os.environ, _ENVIRONMENT):
        yield
