"""Waits for a reply, and notices a broker that has frozen meanwhile."""

from __future__ import annotations

import contextlib
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future

from ._connection import Connection
from ._error import BrokerError
from ._wire import Hello, Message

# Silence is counted in ticks, to exclude any time during which this process was suspended.
_SECOND = 10
_PING = 2 * _SECOND
_FROZEN = 7 * _SECOND
# How often the broker's program is asked to check a broker that sends no heartbeats.
_INSPECT = 30 * _SECOND


def await_reply(
    reply: Future[Message],
    connection: Connection,
    hello: Hello | None,
    inspect: Callable[[], str | None],
    on_tick: Callable[[], None] | None = None,
) -> Message:
    """Return the reply, or raise `no-answer`. The connection then stays open, in case the broker resumes.

    `inspect` returns a message if the broker's process is frozen. `on_tick` is called several times a second.
    """
    reads, ticks = connection.reads, 0
    findings: list[str | None] = []
    # Waiting on the future itself takes its lock at every tick, and a KeyboardInterrupt could leave that lock held.
    done: queue.SimpleQueue[Future[Message]] = queue.SimpleQueue()
    reply.add_done_callback(done.put)
    while True:
        with contextlib.suppress(queue.Empty):
            return done.get(timeout=1 / _SECOND).result()
        if on_tick:
            on_tick()
        if reads != connection.reads:
            reads, ticks, findings = connection.reads, 0, []
        ticks += 1
        if ticks == _PING:
            connection.send({"op": "ping"})  # any reply is a sign of life, including an older broker's unknown-op
        if hello and "heartbeat" in hello["features"]:
            if ticks >= _FROZEN:
                raise BrokerError(
                    "no-answer",
                    f"the broker (pid {hello['pid']}) has not answered for {ticks // _SECOND} s; "
                    "if it is frozen, end it with: offstage stop --force",
                )
        elif frozen := next(filter(None, findings), None):
            raise BrokerError("no-answer", frozen)
        elif ticks % _INSPECT == (_PING + _SECOND if hello else _SECOND):
            # A healthy broker is also silent while it starts, and an older one during a slow op.
            threading.Thread(target=lambda into: into.append(inspect()), args=[findings], daemon=True).start()
