"""Helpers that the tests share."""

import os
import struct
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager

import pytest

import offstage

WINDOWS = sys.platform == "win32"
# Two suites run side by side. If their brokers shared a range, one's probe could keep the other's server from binding.
FIRST_PORT = int(os.environ.get("FIRST_PORT", "27300"))
PORTS = range(FIRST_PORT, FIRST_PORT + 100)
PATIENCE = 120
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs X11 or Unix processes")


def until(what, done):
    deadline = time.monotonic() + PATIENCE
    while not (result := done()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def in_thread(function, **options):
    result = Future()

    def run():
        try:
            result.set_result(function(**options))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result


@contextmanager
def refused(code, match=None):
    with pytest.raises(offstage.BrokerError, match=match) as caught:
        yield
    assert caught.value.code == code


def command(*args):
    return subprocess.run(args, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=PATIENCE, check=True).stdout


@contextmanager
def script(source):
    """Start a Python that has imported offstage. Leaving its `with` block closes its input and waits for it."""
    source = "import os, sys, offstage\n" + textwrap.dedent(source)
    with subprocess.Popen([sys.executable, "-uc", source], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
            process.stdin.close()
            process.wait(PATIENCE)
        finally:
            process.kill()


def status():
    with offstage.connect() as broker:
        return broker.status()


def tags():
    now = status()
    return [lease["tag"] for lease in now["leases"] + now["browser_leases"]]


def await_no_leases():
    until("the leases to end", lambda: not tags())


def png_size(png):
    assert png.startswith(b"\x89PNG")
    return struct.unpack(">II", png[16:24])


def run_pytest(pytester, *args, **outcomes):
    result = pytester.runpytest_subprocess(*args, timeout=PATIENCE)
    if outcomes:
        result.assert_outcomes(**outcomes)
        assert result.ret == (1 if "failed" in outcomes or "errors" in outcomes else 0)
    return result
