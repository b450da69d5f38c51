"""Reaches the broker, and starts it if none runs."""

from __future__ import annotations

import functools
import os
import random
import time
from collections.abc import Sequence
from typing import cast

from . import _program
from ._broker import Broker
from ._connection import Connection
from ._error import BrokerError
from ._silence import await_reply
from ._wire import Hello

_PROTOCOL = 1
_RETRY_SECONDS = 5
# The module's own generator is left alone, because tests seed it.
_jitter = random.SystemRandom()


def connect(
    *,
    pipe: str | os.PathLike[str] | None = None,
    client: str = "",
    start: bool = True,
    exe: str | os.PathLike[str] | None = None,
    args: Sequence[str] = (),
) -> Broker:
    """Open a connection of your own to the broker.

    Args:
        pipe: The broker's socket or pipe, by name or full path. The default follows OFFSTAGE_PIPE and OFFSTAGE_HOME.
        client: The connection's name in status.
        start: If false, fail with `no-broker` instead of starting a broker.
        exe: The broker's program. The default is TBBROKER_EXE, then on Windows an installed tbbroker.exe, then
            offstaged on PATH.
        args: Flags for a broker that has to be started.
    """
    program = os.fspath(exe) if exe else None
    path = _program.locate(os.fspath(pipe) if pipe else None, program)
    deadline = None
    while True:
        try:
            return _handshake(path, client, program)
        except (OSError, BrokerError) as error:
            if isinstance(error, BrokerError) and error.code != "lost":
                raise
            gone = isinstance(error, (ConnectionError, BrokerError))  # it was killed, or is exiting
            busy = isinstance(error, BlockingIOError)
            if not (gone or busy or isinstance(error, FileNotFoundError)):
                raise BrokerError("no-broker", f"cannot connect to the broker at {path}: {error}") from error
            if (time.monotonic() > deadline) if deadline else not (start or busy):
                raise BrokerError("no-broker", f"no broker answers at {path}") from error
        # When several clients start the broker at once, the pipe can still be missing for a moment afterwards.
        if deadline or not start:
            time.sleep(_jitter.uniform(0.05, 0.15))
        if start and (gone or not deadline):
            _program.start(path, program, args)
        deadline = deadline or time.monotonic() + _RETRY_SECONDS


def _handshake(path: str, client: str, exe: str | None) -> Broker:
    connection = Connection(path)
    inspect = functools.partial(_program.inspect, path, exe)
    try:
        _, reply = connection.send({"op": "hello", "client": client, "heartbeat": True})
        hello = await_reply(reply, connection, None, inspect)
        if hello.get("protocol") != _PROTOCOL:
            raise BrokerError("unsupported", f"the broker at {path} speaks protocol {hello.get('protocol')}, not {_PROTOCOL}")
        return Broker(connection, cast(Hello, {"features": [], **hello}), inspect)
    except BaseException:
        connection.close()
        raise
