"""The fixtures, each of which lasts for one test."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterator
from typing import Any, cast

import pytest

from .._error import BrokerError
from .._lease import Browser, Lease
from .._options import LeaseOptions, as_mapping
from .._shared import shared_broker
from . import _display, _leasing, _xvfb

_FIXTURES = ("offstage_port", "offstage_desktop", "offstage_browser")
# The options of the offstage marker that apply only if the test uses a certain fixture.
_NEEDS = {
    "ports": "offstage_port",
    "stable_ports": "offstage_port",
    "screen": "offstage_desktop",
    "dpi": "offstage_desktop",
    "wm": "offstage_desktop",
    "desktop_kind": "offstage_desktop",
    "scale": "offstage_desktop",
    "browser": "offstage_browser",
}

# The leases of each running test, by the name of the fixture. Pytest's stash would keep pytest 6 from starting at all.
LEASES: dict[pytest.Item, dict[str, Lease]] = {}


def _lease_for(fixture: str, request: pytest.FixtureRequest, leases: dict[str, Lease]) -> Lease:
    """Return a fixture's lease. All of a test's fixtures share one, so that the test holds nothing while it waits."""
    if fixture not in leases:
        wanted = {fixture, *(name for name in _FIXTURES if name in request.fixturenames and name not in leases)}
        try:
            if wanted != {"offstage_browser"}:
                _check_for_spare_slot(request.config)
            leases.update(dict.fromkeys(wanted, _leasing.take(request.config, _options(request, wanted))))
        except BrokerError as error:
            raise pytest.fail.Exception(f"offstage: {error}", pytrace=False) from None
    return leases[fixture]


def _options(request: pytest.FixtureRequest, wanted: set[str]) -> LeaseOptions:
    options: dict[str, Any] = {"tag": request.node.nodeid[-200:], "desktop": "offstage_desktop" in wanted}
    if "offstage_port" in wanted:
        options["ports"] = 1
    for marker in reversed(list(request.node.iter_markers("offstage"))):  # the closest marker wins
        if marker.args:
            raise BrokerError("bad-request", 'the marker takes only keyword arguments, as in offstage(screen="1920x1080")')
        options.update({name: value for name, value in marker.kwargs.items() if _NEEDS.get(name) in (None, *wanted)})
    if "offstage_desktop" in wanted:
        screen = _xvfb.screen(request.config)
        if options.get("desktop_kind") == "wayland":  # pytest-xvfb's depth and resolution are for X
            options.setdefault("screen", "x".join(screen.size.split("x")[:2]))
        else:
            options = {"screen": screen.size, "dpi": screen.dpi, **options}
    if "offstage_browser" in wanted:
        # macOS has no private desktop for a headed browser.
        options["browser"] = {"headless": sys.platform == "darwin", **as_mapping(options.get("browser"))}
    return cast(LeaseOptions, options)


def _check_for_spare_slot(config: pytest.Config) -> None:
    """Fail at once if the run's own workers have every slot, because none of those would become free."""
    if config.pluginmanager.has_plugin("offstage-desktop"):
        workers = getattr(config, "workerinput", {}).get("workercount", 1)
        if workers >= shared_broker().status()["broker"]["max"]:
            raise BrokerError(
                "full", "the workers' desktops take every slot; use fewer workers, or raise the broker's setting max"
            )


@pytest.fixture
def _offstage_leases(request: pytest.FixtureRequest) -> Iterator[dict[str, Lease]]:
    leases = LEASES[request.node] = {}
    yield leases
    del LEASES[request.node]
    for lease in set(leases.values()):
        if not _display.is_open(lease):
            lease.release()
            continue
        lease.hand_to(os.getpid())
        warnings.warn(
            pytest.PytestWarning(
                "pytest's own process is still connected to offstage_desktop, so that desktop is kept until pytest exits; "
                "use the fixture for programs that the test starts, and --offstage for a toolkit that it imports"
            ),
            stacklevel=1,
        )


@pytest.fixture
def offstage_port(request: pytest.FixtureRequest, _offstage_leases: dict[str, Lease]) -> int:
    """A free port that no other lease has."""
    return _lease_for("offstage_port", request, _offstage_leases).port


@pytest.fixture
def offstage_desktop(request: pytest.FixtureRequest, _offstage_leases: dict[str, Lease]) -> Iterator[Lease]:
    """The lease of a fresh desktop. Its variables are in os.environ during the test, for the programs that it starts."""
    lease = _lease_for("offstage_desktop", request, _offstage_leases)
    restore = _leasing.enter(lease)
    yield lease
    restore()


@pytest.fixture
def offstage_browser(request: pytest.FixtureRequest, _offstage_leases: dict[str, Lease]) -> Browser:
    """The addresses of a throwaway Chromium: cdp_url, ws_url, and cdp_addr for Selenium. A marker can ask for Firefox."""
    return cast(Browser, _lease_for("offstage_browser", request, _offstage_leases).browser)
