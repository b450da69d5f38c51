"""The pytest plugin. It contacts no broker unless --offstage is given or a test uses one of its fixtures."""

from __future__ import annotations

import sys
from collections.abc import Generator
from typing import Any

import pytest

from . import _leasing, _xvfb
from ._fixtures import _offstage_leases, offstage_browser, offstage_desktop, offstage_port
from ._screenshots import pytest_runtest_makereport
from ._worker import WorkerDesktop

# Pytest finds these by looking through this module.
__all__ = ["_offstage_leases", "offstage_browser", "offstage_desktop", "offstage_port", "pytest_runtest_makereport"]


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("offstage")
    group.addoption("--offstage", action="store_true", help="Run the tests on a private desktop, one for each xdist worker.")
    group.addoption(
        "--offstage-screenshots",
        metavar="DIR",
        help="Save the screenshots of failing tests in DIR, instead of pytest's temporary folder.",
    )
    # The [tool.pytest] table accepts a number only for a key of a numeric type, and those came with pytest 8.4.
    kind: Any = "float" if getattr(pytest, "version_tuple", ()) >= (8, 4) else None
    about = "How many seconds to queue for a desktop, a port or a browser."
    parser.addini("offstage_wait", about, type=kind, default="600")
    _xvfb.add_ini_keys(parser)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None, None, None]:
    """Lease the desktop before pytest imports a conftest.py, which may open the display."""
    options = early_config.known_args_namespace
    if options.offstage and not options.help and not options.version:
        if sys.platform not in ("linux", "win32"):
            _leasing.warn(early_config, "offstage has no desktops on this system, so the tests use your screen")
        elif not _xvfb.wants_to_watch(options, args):
            _xvfb.take_over(early_config)
            early_config.pluginmanager.register(WorkerDesktop(early_config), "offstage-desktop")
    yield
    _xvfb.add_missing_option(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "offstage(**options): options of offstage.lease for this test's fixtures")
    config.addinivalue_line("markers", "no_xvfb: skip this test on a private desktop")
