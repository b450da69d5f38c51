"""Names a screenshot in the report of a failing test."""

from __future__ import annotations

import base64
import itertools
import re
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from .._error import BrokerError
from .._lease import Lease
from .._shared import shared_broker
from ._fixtures import LEASES


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """Take the pictures before the fixtures are torn down, while the test's windows are still there."""
    report: pytest.TestReport = (yield).get_result()
    if not report.failed or report.when == "teardown":
        return
    lines = []
    for subject, lease in _subjects(item).items():
        try:
            # The lease's own connection has ended if the broker was restarted.
            reply = shared_broker().request("screenshot", lease=lease.id, desktop=subject != "browser")
            path = _save(item, subject, base64.b64decode(reply["png"]))
        except (BrokerError, OSError) as error:
            lines.append(f"no screenshot of the {subject}: {error}")
        else:
            lines.append(f"screenshot of the {subject}: {path}")
            item.user_properties.append(("offstage_screenshot", str(path)))
            report.user_properties.append(item.user_properties[-1])
    # A section of the traceback is in JUnit's XML too, and is printed even with --show-capture=no.
    if lines and (add_section := getattr(report.longrepr, "addsection", None)):
        add_section("offstage", "\n".join(lines))
    elif lines:
        report.sections.append(("offstage", "\n".join(lines)))


def _subjects(item: pytest.Item) -> dict[str, Lease]:
    leases = LEASES.get(item, {})
    worker = item.config.pluginmanager.getplugin("offstage-desktop")
    subjects = {
        "browser": leases.get("offstage_browser"),
        "desktop": leases.get("offstage_desktop") or (worker.lease if worker else None),
    }
    return {subject: lease for subject, lease in subjects.items() if lease}


def _save(item: pytest.Item, subject: str, png: bytes) -> Path:
    """Write a new file. Workers, reruns and tests with similar names never overwrite each other's."""
    # Long parameters are cut short, so that the test's own name stays.
    test, _, parameters = (re.sub(r"[^A-Za-z0-9_.]+", "-", part) for part in item.nodeid.partition("["))
    name = f"{test[-100:]}-{parameters[:40]}".strip("-.")
    folder = _folder(item.config)
    folder.mkdir(parents=True, exist_ok=True)
    numbers = itertools.count(2)
    path = folder / f"{name}-{subject}.png"
    while True:
        try:
            with path.open("xb") as file:
                file.write(png)
            return path
        except FileExistsError:
            path = folder / f"{name}-{subject}-{next(numbers)}.png"


def _folder(config: pytest.Config) -> Path:
    if given := config.getoption("offstage_screenshots"):
        return config.invocation_params.dir / str(given)
    # Pytest offers the factory only as a fixture, which a hook cannot request.
    factory: pytest.TempPathFactory | None = getattr(config, "_tmp_path_factory", None)
    if factory is None:
        raise OSError("pytest has no temporary folder; give --offstage-screenshots")
    return factory.getbasetemp() / "offstage"
