"""Accepts the settings of pytest-xvfb, whether or not that plugin is installed too."""

from __future__ import annotations

import argparse
import re
import sys
from dataclasses import dataclass

import pytest

# The X server arguments that ask for what every leased desktop has.
_REDUNDANT = r"-nolisten tcp|-noreset|\+render|\+extension (?:GLX|RANDR|RENDER|XTEST)"
_DPI = r"(?<!\S)-dpi (\d+)(?!\S)"


@dataclass
class Screen:
    """The value of the xvfb fixture."""

    width: int
    height: int
    colordepth: int
    args: list[str]
    ignored_args: str
    dpi: int | None = None
    display: int | None = None
    backend: None = None

    @property
    def size(self) -> str:
        return f"{self.width}x{self.height}x{self.colordepth}"


def add_ini_keys(parser: pytest.Parser) -> None:
    # The last plugin to add a key decides its type and default, so these must stay the same as pytest-xvfb's.
    parser.addini("xvfb_width", "The width of the private desktop.", default="800")
    parser.addini("xvfb_height", "The height of the private desktop.", default="600")
    parser.addini("xvfb_colordepth", "The colour depth of the private desktop.", default="16")
    parser.addini("xvfb_args", "More arguments for the X server.", type="args")
    parser.addini("xvfb_xauth", "Give the X server a cookie, which a leased one always has.", type="bool", default=False)


def add_missing_option(parser: pytest.Parser) -> None:
    """Add --no-xvfb, unless a plugin or a conftest.py has. Unlike an ini key, an option cannot be added twice."""
    if not hasattr(parser.parse_known_args([]), "no_xvfb"):
        parser.getgroup("offstage").addoption("--no-xvfb", action="store_true", help="Use your own screen, despite --offstage.")


def wants_to_watch(options: argparse.Namespace, args: list[str]) -> bool:
    """Report whether the command line asks for the tests to be visible, which overrides --offstage."""
    return "--no-xvfb" in args or getattr(options, "xvfb_backend", None) in ("xephyr", "xvnc")


def take_over(config: pytest.Config) -> None:
    """Keep pytest-xvfb from starting a server of its own. Its options remain."""
    for name in ("xvfb", "pytest_xvfb"):
        config.pluginmanager.set_blocked(name)


def screen(config: pytest.Config) -> Screen:
    """Return the screen that the ini keys describe."""
    size = []
    for key in ("xvfb_width", "xvfb_height", "xvfb_colordepth"):
        value = str(config.getini(key))
        if not value.isdecimal():
            raise pytest.UsageError(f"offstage: {key} must be a whole number, not {value!r}")
        size.append(int(value))
    args = list(config.getini("xvfb_args") or [])
    rest = " ".join(args)
    if given := re.search(r"-screen 0 (\d+)x(\d+)(?:x(\d+))?", rest):
        size = [int(new or old) for new, old in zip(given.groups(), size)]
        rest = rest.replace(given[0], "")
    rest = re.sub(rf"(?<!\S)(?:{_REDUNDANT})(?!\S)", "", rest)
    dpi = None
    if sys.platform == "linux":  # no other system's desktops have a choice of resolution
        for given in re.finditer(_DPI, rest):  # the last one counts, as it does for the X server
            dpi = int(given[1])
        rest = re.sub(_DPI, "", rest)
    width, height, depth = size
    return Screen(width, height, depth, args, " ".join(rest.split()), dpi)
