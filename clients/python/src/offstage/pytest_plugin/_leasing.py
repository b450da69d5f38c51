"""What the worker's desktop and the fixtures have in common."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Mapping

import pytest

from .._environment import changes
from .._lease import Lease
from .._options import LeaseOptions
from .._shared import lease, shared_broker


def take(config: pytest.Config, options: LeaseOptions) -> Lease:
    """Take a lease for tests. Whatever they leave on its desktop is disconnected afterwards, if the broker can do that."""
    try:
        wait_ms = max(1, round(float(config.getini("offstage_wait")) * 1000))
    except (TypeError, ValueError, OverflowError):
        raise pytest.UsageError("offstage: offstage_wait must be a number of seconds") from None

    def report_wait(reason: str) -> None:
        capture = config.pluginmanager.getplugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
            print(f"offstage: {reason}", file=sys.stderr, flush=True)

    clear = "clear" in shared_broker().hello["features"]
    defaults: LeaseOptions = {"any_slot": True, "clear": clear, "wait_ms": wait_ms, "on_wait": report_wait}
    defaults.update(options)
    return lease(**defaults)


def warn(config: pytest.Config, message: str) -> None:
    """Warn while pytest starts. A suite that turns warnings into errors would end in a traceback, so it gets a plain line."""
    try:
        config.issue_config_time_warning(pytest.PytestWarning(message), stacklevel=1)
    except pytest.PytestWarning:
        print(f"warning: {message}", file=sys.stderr)


def enter(lease: Lease) -> Callable[[], None]:
    """Put the lease's variables in os.environ, and return a function that restores those that nobody has changed since."""
    ours = changes(lease.env)
    before = {name: os.environ.get(name) for name in ours}
    _update(ours)
    return lambda: _update({name: value for name, value in before.items() if os.environ.get(name) == ours[name]})


def _update(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
