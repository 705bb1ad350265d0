"""The style sheet, scripts and icon. Plotly's script comes from the installed package."""

import gzip
import hashlib
import re
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path

_STATIC = Path(__file__).with_name("static")


@dataclass(frozen=True)
class Asset:
    media_type: str
    files: tuple[Path, ...]

    def read(self) -> bytes:
        return b"\n".join(file.read_bytes() for file in self.files)

    @cached_property
    def packed(self) -> bytes:
        return gzip.compress(self.read(), 6, mtime=0)

    @cached_property
    def version(self) -> str:
        """Changes with the content, so that browsers may keep the asset for good."""
        return hashlib.sha256(self.read()).hexdigest()[:12]


def _plotly_script() -> Path:
    # Found, not imported: the script is all that is needed of the package.
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'plotly'", name="plotly")
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


ASSETS = {
    "site.css": Asset("text/css", tuple(_STATIC / name for name in ("theme.css", "frame.css", "components.css"))),
    "site.js": Asset("text/javascript", (_STATIC / "site.js",)),
    "charts.js": Asset("text/javascript", (_STATIC / "charts.js",)),
    "plotly.min.js": Asset("text/javascript", (_plotly_script(),)),
    "icon.svg": Asset("image/svg+xml", (_STATIC / "icon.svg",)),
}

# Plotly adds an empty style element and fills it by script. This is the hash of no text.
EMPTY_STYLE = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"


def asset_url(name: str) -> str:
    return f"/static/{name}?v={ASSETS[name].version}"


@cache
def unused_plotly_styles() -> list[str]:
    """Plotly inlines its maps' style sheet, which our policy forbids, unless an element with that id is there."""
    found = re.findall(rb'getElementById\("([0-9a-f]{64})"\)', ASSETS["plotly.min.js"].read())
    return sorted({name.decode() for name in found})
