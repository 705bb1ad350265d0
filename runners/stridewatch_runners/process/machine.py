"""The device and the software that a run was measured with."""

import hashlib
import platform
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import torch

from stridewatch.schema.run import Device
from stridewatch_runners.measure.operands.functions import Switched
from stridewatch_runners.measure.processor import processor_model
from stridewatch_runners.measure.session import Session
from stridewatch_runners.process.protocol import Machine


def describe_machine(session: Session) -> Machine:
    code = _code_digest()
    device, software = describe_device(session)
    return Machine(
        device=device,
        timer=session.stopwatch.timer.name,
        software=_libraries(session) | software,
        copy_gbps=session.stopwatch.copy_gbps(),
        code=code,
    )


def describe_device(session: Session) -> tuple[Device, dict[str, str]]:
    """With the versions of what drives it."""
    software = {"python": platform.python_version(), "torch": str(torch.__version__)}
    for name in ("triton", "stridewatch"):
        with suppress(metadata.PackageNotFoundError):
            software[name] = metadata.version(name)
    if session.device.type == "cuda":
        device = Device(kind="cuda", model=torch.cuda.get_device_name(session.device), uuid=session.card.uuid)
        versions = {"cuda": torch.version.cuda, "driver": session.card.driver}
        software |= {name: version for name, version in versions.items() if version}
    else:
        device = Device(kind="cpu", model=processor_model())
        software["threads"] = str(torch.get_num_threads())
    return device, software


def _code_digest() -> str:
    """Of when each module's file was last written. Those of torch go by its version."""
    digest = hashlib.blake2b(digest_size=8)
    for name, module in sorted(sys.modules.items()):
        if name.partition(".")[0] not in (*sys.stdlib_module_names, "torch"):
            with suppress(KeyError, OSError, TypeError):
                digest.update(f"{name} {Path(vars(module)['__file__']).stat().st_mtime_ns}".encode())
    return digest.hexdigest()


def _libraries(session: Session) -> dict[str, str]:
    """The versions of the packages that the impls come from."""
    impls = [pair for operator in session.operators if not operator.mistake for pair in operator.impls.items()]
    modules = (name if isinstance(impl, Switched) else getattr(impl, "__module__", "") for name, impl in impls)
    packages = sorted({str(module).partition(".")[0] for module in modules})
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in packages[:50]}
    return {name: version[:255] for name, version in versions.items() if isinstance(version, str) and version}
