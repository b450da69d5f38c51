import os
import shutil
import tempfile

import pytest

import offstage
from world import PORTS, command, until

pytest_plugins = ["pytester"]


@pytest.fixture(autouse=True)
def home(monkeypatch):
    """Give each test a broker of its own, and stop it afterwards."""
    for name in list(os.environ):
        if name.startswith(("OFFSTAGE_", "TBBROKER_", "WAYLAND_", "QT_", "DISPLAY")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    folder = tempfile.mkdtemp(prefix="offstage python é")
    variables = {
        "OFFSTAGE_HOME": folder,
        "OFFSTAGE_PORTS": f"{PORTS[0]}-{PORTS[-1]}",
        "OFFSTAGE_PREFIX": f"python-{folder[-6:]}-",
        "OFFSTAGE_SPARES": "0",
        "LOCALAPPDATA": folder,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    before = dict(os.environ)
    yield folder
    os.environ.clear()
    os.environ.update(before)
    command("offstage", "stop", "--force")
    if shared := offstage._shared._broker:
        shared.close()
    until("the broker's files to be closed", lambda: shutil.rmtree(folder, ignore_errors=True) or not os.path.exists(folder))


@pytest.fixture
def configure(home):
    """Return a function that writes the broker's settings."""

    def write(settings):
        with open(os.path.join(home, "config.toml"), "w") as file:
            file.write(settings)

    return write
