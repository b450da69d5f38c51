"""Runs the broker's program to locate the pipe, to start the broker, and to check whether it is frozen."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence

from ._error import BrokerError

_WINDOWS = sys.platform == "win32"
_PIPES = "\\\\.\\pipe\\"
_TIMEOUT = 30
# This is longer than the minute for which the program waits on a broker that is running but silent.
_INSPECT_TIMEOUT = 70
_EXIT_USAGE = 2
_FAILURES = (OSError, subprocess.SubprocessError)


def locate(pipe: str | None, exe: str | None) -> str:
    """Return a pipe's full path. If it depends on folders and settings, ask the program, which alone knows the rules."""
    pipe = pipe or os.environ.get("OFFSTAGE_PIPE")
    if pipe and _WINDOWS:
        return pipe if pipe.lower().startswith(_PIPES) else _PIPES + pipe
    if pipe and "/" in pipe:
        return os.path.abspath(pipe)
    try:
        return _run(exe, ["pipe", *(["--pipe", pipe] if pipe else [])])
    except _FAILURES as error:
        # The original tbbroker has no such command, and may be running from anywhere.
        absent = isinstance(error, FileNotFoundError) or getattr(error, "returncode", 0) == _EXIT_USAGE
        if _WINDOWS and absent and not os.environ.get("OFFSTAGE_HOME"):
            return f"{_PIPES}tbbroker-{os.environ.get('USERNAME', '')}"
        raise _failure("cannot find the broker", error) from error


def start(pipe: str, exe: str | None, args: Sequence[str]) -> None:
    """Return once a broker has answered at the pipe."""
    # With --resume, a broker that replaces a crashed one keeps its settings. The original tbbroker lacks that flag.
    if not args and not (_WINDOWS and _is_original(exe)):
        args = ["--resume"]
    try:
        _run(exe, ["start", "--pipe", pipe, *args])
    except _FAILURES as error:
        raise _failure("cannot start the broker", error) from error


def inspect(pipe: str, exe: str | None) -> str | None:
    """Return the program's error message if it finds the broker frozen."""
    try:
        _run(exe, ["status", "--pipe", pipe], _INSPECT_TIMEOUT)
    except _FAILURES as error:
        if frozen := re.search(r"the broker at .* has not answered for [^\r\n]*", _complaint(error)):
            return frozen[0]
    return None


def _run(exe: str | None, args: list[str], timeout: float = _TIMEOUT) -> str:
    name = exe or _default_program()
    # Windows would not search the PATH that this process has now.
    path = shutil.which(name)
    if path is None:
        raise FileNotFoundError(f"{name} was not found; install offstage, and put offstaged on PATH")
    output = subprocess.run(
        [path, *args],
        # This tells the broker that it was started automatically, so it must not adopt this process's environment.
        env={**os.environ, "OFFSTAGE_AUTOSTART": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=timeout,
        check=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    return os.fsdecode(output.stdout).removesuffix("\n").removesuffix("\r")


def _default_program() -> str:
    tbbroker = os.environ.get("TBBROKER_EXE")
    if not tbbroker and _WINDOWS and (folder := os.environ.get("LOCALAPPDATA")):
        tbbroker = shutil.which(os.path.join(folder, "tbbroker", "tbbroker.exe"))
    # The original tbbroker ignores OFFSTAGE_HOME, so it can neither find nor start the broker for that home.
    if not tbbroker or (_WINDOWS and os.environ.get("OFFSTAGE_HOME") and _is_original(tbbroker)):
        return "offstaged"
    return tbbroker


def _is_original(exe: str | None) -> bool:
    try:
        _run(exe, ["pipe"])
    except _FAILURES as error:
        return getattr(error, "returncode", 0) == _EXIT_USAGE
    return False


def _complaint(error: Exception) -> str:
    return (getattr(error, "stderr", None) or b"").decode(errors="replace").strip()


def _failure(what: str, error: Exception) -> BrokerError:
    if isinstance(error, subprocess.TimeoutExpired):
        return BrokerError("no-broker", f"{what}: it did not answer within {_TIMEOUT} s")
    first_paragraph = re.split(r"\r?\n\r?\n", _complaint(error))[0]
    return BrokerError("no-broker", f"{what}: {first_paragraph or error}")
