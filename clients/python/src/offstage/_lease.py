from __future__ import annotations

import base64
import contextlib
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ._environment import bypass_proxy, changes
from ._error import BrokerError
from ._wire import Message

if TYPE_CHECKING:
    from typing_extensions import Self

    from ._broker import Broker

# The error codes with which a release fails if the lease has already ended or been handed on.
_ALREADY_ENDED = ("no-lease", "not-yours", "lost")


@dataclass(frozen=True)
class Browser:
    """How to reach a leased browser. The addresses stop working when the lease ends.

    The URLs hold a secret, so they are left out of the repr, which pytest prints in a failing test's report.
    """

    surface: str
    """The browser's id."""
    cdp_url: str = field(repr=False)
    ws_url: str = field(repr=False)
    cdp_addr: str = field(repr=False)
    """A bare host:port, for Selenium."""
    bidi_url: str = field(default="", repr=False)
    """Firefox's WebSocket, for a WebDriver BiDi client. Firefox has none of the CDP addresses, which are then empty."""
    marionette_port: int = 0
    """Firefox's port on 127.0.0.1, for `geckodriver --connect-existing`."""


class Lease:
    """A granted lease. Leaving its `with` block releases it."""

    def __init__(self, broker: Broker, grant: Message) -> None:
        self._broker = broker
        self.id: int = grant["lease"]
        self.slot: int = grant.get("slot", 0)
        """0 if the lease has none."""
        self.desktop: str = grant.get("desktop", "")
        """The desktop's name, which is empty if the lease has none."""
        self.port: int = grant.get("port", 0)
        """The first of `ports`, or 0."""
        self.ports: list[int] = grant.get("ports") or ([self.port] if self.port else [])  # tbbroker gives only port
        self.env: dict[str, str] = grant.get("env") or {}
        """The lease's variables. `environ` combines them with this process's."""
        self.warnings: list[str] = grant.get("warnings") or []
        """The preferences that could not be applied, such as an inherited proxy. The client also logs them."""
        self.browser: Browser | None = None
        if browser := grant.get("browser"):
            cdp = browser["cdp_url"], browser["ws_url"], browser.get("cdp_addr", "")
            self.browser = Browser(browser["surface"], *cdp, browser.get("bidi_url", ""), browser.get("marionette_port", 0))
            self.env.update(bypass_proxy(self.browser.bidi_url or self.browser.cdp_url))

    def environ(self) -> dict[str, str]:
        """Return this process's environment with the lease's variables, for the `env` argument of subprocess.

        As under `offstage run`, a choice such as QT_QPA_PLATFORM=offscreen is kept. On Windows the environment does not
        choose the desktop: start the program through `offstage exec`.
        """
        return {name: value for name, value in {**os.environ, **changes(self.env)}.items() if value is not None}

    def screenshot(self, *, desktop: bool = False) -> bytes:
        """Return a PNG of the browser's front tab. If the lease has no browser, or `desktop` is set, it shows the desktop."""
        return base64.b64decode(self._broker.request("screenshot", lease=self.id, desktop=desktop)["png"])

    def hand_to(self, pid: int) -> bool:
        """Hand the lease to a process, so that it ends when that process exits, whatever happens to this one.

        If the hold fails, as it does for a process that has exited, the lease is released and the result is False.
        """
        held = False
        with contextlib.suppress(BrokerError):
            self._broker.hold(self.id, pid)
            held = True
        with contextlib.suppress(BrokerError):
            self.release()
        return held

    def release(self) -> None:
        """Give the lease back. It is not an error if the lease has already ended or been handed on."""
        try:
            self._broker.release(self.id)
        except BrokerError as error:
            if error.code not in _ALREADY_ENDED:
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def __repr__(self) -> str:
        return f"Lease(id={self.id}, slot={self.slot}, desktop={self.desktop!r}, ports={self.ports}, browser={self.browser})"


class BrowserLease(Lease):
    """A lease that has a browser."""

    browser: Browser
