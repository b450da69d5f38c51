"""The options of a lease, and their translation into a request."""

from __future__ import annotations

import contextlib
import json
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from ._environment import browser_env
from ._error import BrokerError
from ._wire import Hello, Message


class _BrowserChoice(TypedDict, total=False):
    engine: Literal["chromium", "firefox"] | None
    """The default is "chromium"."""
    profile: str | None
    """The data folder that keeps the browser's logins. Without one, the browser is a throwaway."""
    copy: bool
    """Take a throwaway that starts with the profile's logins."""
    headless: bool
    retain: bool
    """Keep the profile's browser running between leases, however long it is idle."""
    on_demand: bool
    """Take the browser at the first connection, and park it while it is quiet."""
    timezone: str | None
    """An IANA name, such as Asia/Tokyo. The default follows this process's TZ."""
    locale: str | None
    """A language tag, such as de-DE. The default follows this process's language variables."""
    proxy: str | None
    """The URL of an HTTP, HTTPS or SOCKS proxy. The default follows this process's proxy variables."""
    preset: str | None
    """The name of a [preset.NAME] table in the broker's config.toml."""


class BrowserRequest(_BrowserChoice, total=False):
    """Describes the browser of a lease."""

    screen: str | None
    """The size of the browser's screen and window, as WxH. The default is the lease's own `screen`."""


class LeaseOptions(TypedDict, total=False):
    """The keyword arguments of `lease`. An option that is None is left out."""

    tag: str | None
    """What the lease is for, in `offstage ps` and the log."""
    name: str | None
    """A name that offstage's commands accept in place of the lease's id."""
    port: bool
    """Lease one port."""
    ports: int
    """Lease this many ports."""
    stable_ports: Sequence[str] | None
    """Lease a port for each of these names. The working folder gets the same port for a name whenever it is free."""
    desktop: bool | None
    """Whether the slot comes with its desktop. It does unless `browser` is given without an option for the desktop."""
    screen: str | None
    """The desktop's size, as WxH or WxHxDEPTH."""
    dpi: int | None
    """On Linux, the desktop's resolution in dots per inch."""
    wm: bool
    """Put a window manager on the desktop."""
    desktop_kind: Literal["x11", "wayland"] | None
    """The kind of desktop. "x11" means the system's usual kind."""
    scale: float | None
    """The scale factor of a Wayland desktop, from 0.5 to 4."""
    any_slot: bool
    """Take whichever slot is ready first, rather than the lowest."""
    clear: bool
    """On Linux, disconnect the programs that still have windows on the desktop when the lease ends."""
    browser: BrowserRequest | bool | None
    """Lease a browser. True asks for a headed throwaway."""
    wait: bool
    """Queue rather than fail with `full`."""
    wait_ms: int | None
    """Queue for this long at most."""
    priority: Literal["interactive", "background"]
    cancel: threading.Event | None
    """Setting this event withdraws the request, which then fails with `cancelled`."""
    on_wait: Callable[[str], object] | None
    """Called in the caller's thread if the request has to queue, with a sentence that says what it waits for."""
    on_lost: Callable[[BrokerError], object] | None
    """Called in another thread if the connection, and so the lease, is lost before it is released or handed on."""


class BrowserOptions(LeaseOptions, _BrowserChoice, total=False):
    """The keyword arguments of `lease_browser`."""


BROWSER_CHOICES = tuple(_BrowserChoice.__annotations__)
_NOT_SENT = ("cancel", "on_wait", "on_lost")

# The feature that a broker needs for each option. The other options need none.
_FEATURES = {
    "name": "names",
    "desktop": "env",
    "screen": "env",
    "wm": "env",
    "desktop_kind": "wayland",
    "scale": "wayland",
    "clear": "clear",
    "dpi": "dpi",
    "ports": "ports",
    "stable_ports": "stable-ports",
    "wait_ms": "priority",
    "priority": "priority",
    "browser": "browser",
    "browser.engine": "firefox",
    "browser.on_demand": "on-demand",
    "browser.timezone": "browser-options",
    "browser.locale": "browser-options",
    "browser.proxy": "browser-options",
    "browser.screen": "browser-options",
    "browser.preset": "browser-options",
}


def to_request(options: LeaseOptions, hello: Hello) -> Message:
    """Return the lease request for the options.

    It raises if an option is unknown or needs a feature that the broker lacks. A broker ignores fields that it does not
    know, so it would otherwise grant only part of the request.
    """
    request = _checked(options, LeaseOptions, hello)
    for name in ("port", "wait"):
        if not isinstance(request.get(name, False), bool):
            raise BrokerError("bad-request", f"{name} must be True or False")
    browser = request.pop("browser", False)
    if browser is not False:
        request["browser"] = {**_checked(as_mapping(browser), BrowserRequest, hello, "browser."), "env": browser_env()}
    if "names" in hello["features"]:
        with contextlib.suppress(OSError):  # the folder has been deleted
            request["folder"] = os.path.realpath(os.getcwd()) if "stable_ports" in request else os.getcwd()
    return {"op": "lease", **request}


def as_mapping(browser: object) -> Mapping[str, Any]:
    """Return the fields of a `browser` option."""
    if browser is None or isinstance(browser, bool):
        return {}
    if not isinstance(browser, Mapping):
        raise BrokerError("bad-request", 'browser must be True or a dict, such as {"headless": True}')
    return browser


def _checked(options: Mapping[str, Any], kind: type, hello: Hello, prefix: str = "") -> Message:
    for name, value in options.items():
        if name not in kind.__annotations__:
            if name in BROWSER_CHOICES:
                raise BrokerError("bad-request", f'{name} is an option of the browser; give it as browser={{"{name}": ...}}')
            known = ", ".join(kind.__annotations__)
            raise BrokerError("bad-request", f'there is no option "{prefix}{name}"; there are {known}')
        if name not in (*_NOT_SENT, "browser"):
            try:
                json.dumps(value, allow_nan=False)
            except (TypeError, ValueError):
                raise BrokerError("bad-request", f"{prefix}{name} cannot be {value!r:.80}, which is not a JSON value") from None
        feature = _FEATURES.get(prefix + name)
        requested = value is False if name == "desktop" else bool(value) or value == {}
        if feature and requested and (name, value) != ("engine", "chromium") and feature not in hello["features"]:
            if "restart" in hello["features"]:
                remedy = "run `offstage restart`, which loses no held lease"
            else:
                remedy = "it cannot hand its leases over, so run `offstage stop` when they have ended"
            raise BrokerError(
                "unsupported", f"the running broker (version {hello['version']}) does not know of {prefix}{name}; {remedy}"
            )
    return {name: value for name, value in options.items() if value is not None and name not in _NOT_SENT}
