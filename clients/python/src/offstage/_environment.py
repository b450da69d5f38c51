"""Combines a lease's variables with this process's, by the rules that `offstage run` follows."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from urllib.parse import urlsplit

_LANGUAGES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy")
# Programs disagree on which of the two names wins, so both are set. On Windows they are the same variable.
_NO_PROXY = ("NO_PROXY",) if sys.platform == "win32" else ("no_proxy", "NO_PROXY")
# This keeps an enormous variable from pushing a request over the protocol's size limit.
_MAX_VALUE = 16 << 10

_SDL = ("wayland", "kmsdrm", "directfb", "fbcon")
# For each variable that tells a toolkit where to draw: what separates its choices, the prefixes of the choices that
# ignore DISPLAY and draw on the user's screen, and the choice that follows DISPLAY.
_BACKENDS = {
    "QT_QPA_PLATFORM": (";", ("wayland", "eglfs", "minimalegl", "linuxfb", "directfb", "vkkhrdisplay"), "xcb"),
    "GDK_BACKEND": (",", ("wayland", "*"), "x11"),
    "CLUTTER_BACKEND": (",", ("wayland", "eglnative", "*"), "x11"),
    "SDL_VIDEODRIVER": (",", _SDL, "x11"),
    "SDL_VIDEO_DRIVER": (",", _SDL, "x11"),
    "XDG_SESSION_TYPE": (",", ("wayland",), "x11"),
    "EGL_PLATFORM": (",", ("wayland",), "x11"),
    "WINIT_UNIX_BACKEND": (",", ("wayland",), "x11"),
    "ELECTRON_OZONE_PLATFORM_HINT": (",", ("wayland", "auto"), "x11"),
    "MOZ_ENABLE_WAYLAND": (",", ("",), "0"),  # any value but 0 turns Wayland on
}
# The prefixes of the choices that follow WAYLAND_DISPLAY, or draw on no display.
_KEPT_ON_WAYLAND = ("wayland", "offscreen", "vnc", "dummy", "broadway", "surfaceless")

# The user's own no_proxy, and the value that bypass_proxy replaced it with.
_replaced = ("", "")


def changes(lease: Mapping[str, str]) -> dict[str, str | None]:
    """Return the variables that put a program of this process under a lease. None means that a variable is unset."""
    # A grant cannot unset a variable, so it empties those that lead to the user's session.
    result = {name: value if value or name.startswith("OFFSTAGE_") else None for name, value in lease.items()}
    if lease.get("WAYLAND_DISPLAY"):
        kept = {name: given for name in _BACKENDS if (given := os.environ.get(name, "")).startswith(_KEPT_ON_WAYLAND)}
        result.update(kept, WAYLAND_SOCKET=None)
    elif lease.get("DISPLAY"):
        _choose_backends(result)
    if lease.get("XDG_RUNTIME_DIR"):
        # Offstage's programs find the user's broker through these two.
        result["OFFSTAGE_USER_XDG_RUNTIME_DIR"] = _users_runtime_folder()
        result["OFFSTAGE_REPLACED_XDG_RUNTIME_DIR"] = lease["XDG_RUNTIME_DIR"]
    return result


def _users_runtime_folder() -> str:
    folder = os.environ.get("XDG_RUNTIME_DIR", "")
    if folder and folder == os.environ.get("OFFSTAGE_REPLACED_XDG_RUNTIME_DIR"):
        return os.environ.get("OFFSTAGE_USER_XDG_RUNTIME_DIR", "")
    return folder


def _choose_backends(result: dict[str, str | None]) -> None:
    """Keep the user's choices, such as QT_QPA_PLATFORM=offscreen, except those that would draw on the user's screen."""
    compositor = _has_compositor()
    for name, (separator, visible, x11) in _BACKENDS.items():
        if given := os.environ.get(name):
            kept = [choice for choice in given.split(separator) if not choice.strip().lower().startswith(visible)]
            result[name] = separator.join(kept) or x11
        elif not compositor:
            result.pop(name, None)
    result["WAYLAND_SOCKET"] = None
    if compositor:
        result["WAYLAND_DISPLAY"] = ""  # toolkits try wayland-0 if it is unset
    else:
        result.pop("WAYLAND_DISPLAY", None)


def _has_compositor() -> bool:
    get = os.environ.get
    if get("WAYLAND_DISPLAY") or get("WAYLAND_SOCKET") or get("XDG_SESSION_TYPE") == "wayland":
        return True
    folder = _users_runtime_folder()
    return bool(folder) and os.path.lexists(os.path.join(folder, "wayland-0"))


def browser_env() -> dict[str, str]:
    """Return the variables that a browser would inherit from this process. On Windows it follows the system instead."""
    if sys.platform == "win32":
        return {}
    no_proxy = _in_either_case("no_proxy")
    variables = {
        # A request cannot name a file, so a path into the zoneinfo database is reduced to the zone's name.
        "TZ": re.sub(r"^.*?/zoneinfo/", "", os.environ.get("TZ", "")),
        **{name: os.environ.get(name, "") for name in _LANGUAGES},
        **{name: _in_either_case(name) for name in _PROXIES},
        "no_proxy": _replaced[0] if no_proxy == _replaced[1] else no_proxy,
    }
    return {name: _shorten(value) for name, value in variables.items() if value}


def bypass_proxy(url: str) -> dict[str, str]:
    """Add a leased browser's host to no_proxy in this process, and return the variables that do the same for a child.

    Otherwise clients would send the lease's secret URL to the proxy, which cannot reach our loopback address anyway.
    """
    global _replaced
    host = urlsplit(url).hostname or ""
    if not re.fullmatch(r"127(\.\d+){3}|::1|localhost", host) or not any(map(_in_either_case, (*_PROXIES, "ws_proxy"))):
        return {}
    current = _in_either_case("no_proxy")
    variables = {name: _with_host(os.environ.get(name) or current, host) for name in _NO_PROXY}
    os.environ.update(variables)
    _replaced = (_replaced[0] if current == _replaced[1] else current, _in_either_case("no_proxy"))
    return variables


def _with_host(hosts: str, host: str) -> str:
    # A "*" matches every host only if it is the whole list, so nothing may be appended to it.
    if hosts == "*" or host in re.split(r"[,\s]+", hosts):
        return hosts
    return f"{hosts},{host}" if hosts else host


def _in_either_case(name: str) -> str:
    return os.environ.get(name, "") or os.environ.get(name.upper(), "")


def _shorten(value: str) -> str:
    """Cut an overlong comma-separated list after the last item that fits. Any other overlong value becomes empty."""
    return value if len(value) <= _MAX_VALUE else value[: _MAX_VALUE + 1].rpartition(",")[0]
