"""Matches replies to requests on one pipe."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import queue
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future

from ._error import BrokerError, Stopped
from ._wire import Message

if sys.platform == "win32":
    from ._pipe_windows import Pipe
else:
    from ._pipe_unix import Pipe

_MAX_REQUEST = 64 << 10


class Connection:
    """A connection that any thread may use.

    Two daemon threads do its I/O, so that a caller is never stuck in a write to a frozen broker, and an exception such
    as KeyboardInterrupt cannot leave half a message behind.
    """

    def __init__(self, path: str) -> None:
        self._pipe = Pipe(path)
        self._ids = itertools.count(1)
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._stopping = False
        self._lock = threading.Lock()  # guards _pending and cause
        self._pending: dict[int, Future[Message]] = {}
        self.cause: BrokerError | None = None
        """Why the connection ended."""
        self.reads = 0
        """This grows whenever the broker sends anything."""
        self.listeners: list[Callable[[Message], None]] = []
        """The reading thread calls these with each event."""
        self.on_lost: Callable[[BrokerError], None] | None = None
        """The reading thread calls this last, unless `close` ended the connection."""
        self._writer = threading.Thread(target=self._write, name="offstage writer", daemon=True)
        self._reader = threading.Thread(target=self._read, name="offstage reader", daemon=True)
        _connections.add(self)
        self._writer.start()
        self._reader.start()

    def send(self, request: Message) -> tuple[int, Future[Message]]:
        """Send a request, and return its id and its future reply."""
        number = next(self._ids)
        # NaN and Infinity are not JSON. The broker could not read the id, so its refusal would end the connection.
        line = json.dumps({**request, "id": number}, allow_nan=False).encode()
        if len(line) > _MAX_REQUEST:
            # Sending it would make the broker close the connection, which would end the connection's leases.
            raise BrokerError("too-long", f"the request is over {_MAX_REQUEST} bytes")
        reply: Future[Message] = Future()
        with self._lock:
            if self.cause:
                reply.set_exception(self.cause)
            else:
                self._pending[number] = reply
                self._outbox.put(line + b"\n")
        return number, reply

    def close(self) -> None:
        self.on_lost = None
        self._end(BrokerError("lost", "the connection to the broker was closed"))
        if threading.current_thread() is not self._reader:
            self._reader.join()

    def _write(self) -> None:
        # After a failure the reader still takes what the broker sent, which may say why, and then finds the end.
        with contextlib.suppress(OSError):
            while line := self._outbox.get():
                self._pipe.write(line)

    def _read(self) -> None:
        unfinished = bytearray()
        try:
            while data := self._pipe.read():
                self.reads += 1
                unfinished += data
                if b"\n" in data:
                    *lines, unfinished = unfinished.split(b"\n")
                    for line in lines:
                        self._receive(json.loads(line))
        except OSError:
            pass
        except (ValueError, TypeError):
            self._end(BrokerError("unsupported", "what answers at the pipe is not a broker: it does not speak JSON"))
        if self._stopping:
            cause = self._end(Stopped("lost", "the broker was stopped"))
        else:
            cause = self._end(BrokerError("lost", "the connection to the broker was lost"))
        self._writer.join()
        self._pipe.close()
        if on_lost := self.on_lost:
            on_lost(cause)

    def _receive(self, message: object) -> None:
        if not isinstance(message, dict):
            return
        if "event" in message:
            self._stopping |= message["event"] == "stopping"
            for listener in self.listeners.copy():
                listener(message)
            return
        refusal = BrokerError(message.get("error", ""), message.get("message", "")) if message.get("ok") is False else None
        if refusal and "id" not in message:
            self._end(refusal)  # the broker rejected the connection itself
        with self._lock:
            reply = self._pending.pop(message.get("id", 0), None)
        if reply and refusal:
            reply.set_exception(refusal)
        elif reply:
            reply.set_result(message)

    def _end(self, cause: BrokerError) -> BrokerError:
        with self._lock:
            if self.cause:
                return self.cause
            self.cause = cause
            pending, self._pending = self._pending, {}
            self._outbox.put(b"")
            self._pipe.interrupt()
        for reply in pending.values():
            reply.set_exception(cause)
        return cause

    def _disown(self) -> None:
        """Drop a forked child's copy, which would keep the parent's leases alive after the parent has gone."""
        self._lock = threading.Lock()
        self.cause = BrokerError("lost", "the connection to the broker belongs to the parent process")
        self._pipe.close()


_connections: weakref.WeakSet[Connection] = weakref.WeakSet()


def _disown_all() -> None:
    for connection in _connections:
        connection._disown()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_all)
