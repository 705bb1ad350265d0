"""`pytest --stridewatch=PACKAGE`. Every pytest loads this file, so it imports nothing until the flag is given."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("stridewatch")
    group.addoption(
        "--stridewatch",
        action="append",
        metavar="PACKAGE",
        help="Sweep the memory layouts of the calls that the tests make into this package. Repeat it for more.",
    )
    group.addoption("--stridewatch-out", metavar="FILE", help="Write what was swept as a Stridewatch run.")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("stridewatch"):
        from stridewatch_runners.testing.hooks import Hooks

        config.pluginmanager.register(Hooks(config), "stridewatch-hooks")
    elif config.getoption("stridewatch_out"):
        raise pytest.UsageError("--stridewatch-out needs --stridewatch=PACKAGE")
