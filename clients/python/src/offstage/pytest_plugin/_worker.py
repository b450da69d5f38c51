"""The desktop that --offstage gives to each pytest process."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Sequence

import pytest

from .._error import BrokerError
from .._lease import Lease
from .._shared import shared_broker
from . import _display, _leasing, _xvfb

# The desktops that this process keeps until it exits, by size and resolution. A toolkit stays connected after the tests,
# and would end the process if its desktop were taken back. Another call of pytest.main therefore uses the same desktop.
_kept: dict[tuple[str, int | None], Lease] = {}


def _earlier_desktop(screen: _xvfb.Screen) -> Lease | None:
    if lease := _kept.get((screen.size, screen.dpi)):
        with contextlib.suppress(BrokerError):  # the lease has ended
            shared_broker().request("attach", lease=lease.id)  # the connection is new if the broker has restarted
            shared_broker().hold(lease.id, os.getpid())
            return lease
    return None


class WorkerDesktop:
    """A plugin that is registered only while the tests run on a leased desktop."""

    def __init__(self, config: pytest.Config) -> None:
        self.screen = _xvfb.screen(config)
        worker = os.environ.get("PYTEST_XDIST_WORKER", "")
        earlier = _earlier_desktop(self.screen)
        self._held = earlier is not None
        try:
            tag = f"pytest {worker}".strip()
            self.lease = earlier or _leasing.take(config, {"tag": tag, "screen": self.screen.size, "dpi": self.screen.dpi})
            _kept[self.screen.size, self.screen.dpi] = self.lease
            _display.move_thread(self.lease)
        except (BrokerError, OSError) as error:
            raise pytest.UsageError(f"offstage: cannot get a desktop: {error}") from error
        self._restore = _leasing.enter(self.lease)
        self._given_back = False
        config.add_cleanup(self._restore)
        if display := self.lease.env.get("DISPLAY"):
            self.screen.display = int(display.lstrip(":"))
        if self.screen.ignored_args and not worker:
            remedy = "to use it, replace --offstage with: offstage xvfb-run -s ARGS pytest"
            _leasing.warn(config, f"offstage ignores {self.screen.ignored_args!r} in xvfb_args; {remedy}")

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Sequence[object]) -> None:
        """Give the controller's desktop back, unless a conftest.py has opened it. The controller runs no tests."""
        self._restore()
        if sys.platform != "win32" and not self._held and not _display.is_open(self.lease):
            _kept.pop((self.screen.size, self.screen.dpi)).release()
            self._given_back = True
        # The run starts only when every worker has its desktop, so a worker that had to queue would wait for ever.
        needed, slots = len(specs) + (not self._given_back), shared_broker().status()["broker"]["max"]
        if needed > slots:
            raise pytest.UsageError(
                f"offstage: this run needs {needed} desktops, but the broker has {slots} slots; "
                "use fewer workers, or raise the broker's setting max"
            )

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        """Hold the lease by pid, so that it survives a restart of the broker. A hold cannot be undone, so it waits until now."""
        if not self._given_back and not self._held:
            try:
                shared_broker().hold(self.lease.id, os.getpid())
            except BrokerError as error:
                raise pytest.UsageError(f"offstage: cannot keep the desktop: {error}") from error

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        for item in items:
            if item.get_closest_marker("no_xvfb"):
                item.add_marker(pytest.mark.skip(reason="marked no_xvfb, and the tests are on a private desktop"))

    @pytest.fixture(scope="session")
    def xvfb(self) -> _xvfb.Screen:
        """The size and display number of the worker's desktop, as pytest-xvfb gives them."""
        return self.screen
