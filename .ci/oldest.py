"""Print each dependency at its lower bound. `make oldest` installs these, and runs tests against them."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in [*project["dependencies"], *extras["service"], *extras["runner"]]:
    name, bound = re.match(r"(.+?)>=([\d.]+)", requirement).groups()
    # These two are gigabytes each.
    if name not in ("torch", "triton"):
        print(f"{name}=={bound}.*" if name == "nvidia-ml-py" else f"{name}=={bound}")
