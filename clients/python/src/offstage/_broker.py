from __future__ import annotations

import logging
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, cast

from ._connection import Connection
from ._error import BrokerError
from ._lease import BrowserLease, Lease
from ._options import LeaseOptions, to_request
from ._silence import await_reply
from ._wire import Hello, Message, Status

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

_log = logging.getLogger("offstage")


class Broker:
    """One connection to a broker, which `connect` returns. Any thread may use it, and it does not keep Python alive."""

    def __init__(self, connection: Connection, hello: Hello, inspect: Callable[[], str | None]) -> None:
        self.hello = hello
        """The broker's reply to the hello op that was sent on connecting."""
        self.on_lost: Callable[[BrokerError], object] | None = None
        """Called once, in another thread, if the connection ends other than by `close`."""
        self._connection = connection
        self._inspect = inspect
        self._watching = False
        self._lost_callbacks: dict[int, Callable[[BrokerError], object]] = {}
        connection.on_lost = self._report_loss

    def lease(self, **options: Unpack[LeaseOptions]) -> Lease:
        """Take a lease. It fails with `full` unless `wait` or `wait_ms` is given."""
        return self._lease(options, {})

    def hold(self, lease: int, pid: int) -> None:
        """Keep a lease alive for as long as a process runs, even across restarts of the broker."""
        self.request("hold", lease=lease, pid=pid)

    def release(self, lease: int) -> None:
        """Give up this connection's claim on a lease. The lease ends once the processes that hold it have exited."""
        self._lost_callbacks.pop(lease, None)
        self.request("release", lease=lease)

    def status(self) -> Status:
        return cast(Status, self.request("status"))

    def stop(self) -> None:
        """End the broker, and every lease with it."""
        self.request("stop")

    def request(self, op: str, /, **fields: Any) -> Message:
        """Send any op, and return its reply."""
        self._watching |= op == "watch"
        _, reply = self._connection.send({**fields, "op": op})
        return await_reply(reply, self._connection, self.hello, self._inspect)

    def close(self) -> None:
        """Close the connection. That ends each of its leases that no process holds."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _watch(self) -> None:
        """Ask for this connection's events, which say that a request waits and that the broker is stopping."""
        if not self._watching and "watch" in self.hello["features"]:
            self._connection.send({"op": "watch", "own": True})
            self._watching = True

    def _lease(self, options: LeaseOptions, queued: Message) -> Lease:
        """Take a lease. If `queued` has a `ref`, the request's `place` in the queue is stored there for the next broker."""
        request = {**to_request(options, self.hello), **queued}
        cancel, on_wait = options.get("cancel"), options.get("on_wait")
        reasons: list[str] = []

        def note_wait(event: Message) -> None:
            key = "ref" if queued else "tag"
            if event["event"] == "waiting" and event.get(key, "") == request.get(key, ""):
                reasons.append(event["message"])
                if queued and "place" in event:
                    queued["place"] = event["place"]

        def on_tick() -> None:
            nonlocal on_wait
            if on_wait and reasons:
                report, on_wait = on_wait, None
                report(reasons[0])
            if cancel and cancel.is_set():
                raise BrokerError("cancelled", "the request was withdrawn")

        on_tick()
        if on_wait:
            self._watch()
        self._connection.listeners.append(note_wait)
        try:
            number, reply = self._connection.send(request)
            try:
                return self._accept(await_reply(reply, self._connection, self.hello, self._inspect, on_tick), options)
            except BaseException:  # KeyboardInterrupt and a test's timeout are among them
                if not reply.done():
                    self._connection.send({"op": "cancel", "request": number})
                reply.add_done_callback(self._give_back)
                raise
        finally:
            self._connection.listeners.remove(note_wait)

    def _accept(self, grant: Message, options: LeaseOptions) -> Lease:
        lease = (BrowserLease if grant.get("browser") else Lease)(self, grant)
        for warning in lease.warnings:
            _log.warning("offstage: warning: %s", warning)
        if on_lost := options.get("on_lost"):
            self._lost_callbacks[lease.id] = on_lost
            # The reading thread may have reported the loss just before the callback was stored.
            if (cause := self._connection.cause) and self._lost_callbacks.pop(lease.id, None):
                raise cause
        return lease

    def _give_back(self, reply: Future[Message]) -> None:
        """Release a lease that was granted after its caller had stopped waiting."""
        if not reply.exception():
            self._connection.send({"op": "release", "lease": reply.result().get("lease")})

    def _report_loss(self, cause: BrokerError) -> None:
        callbacks = [self._lost_callbacks.pop(lease, None) for lease in list(self._lost_callbacks)]
        for callback in filter(None, [*callbacks, self.on_lost]):
            try:
                callback(cause)
            except Exception:
                _log.exception("offstage: an on_lost callback failed")
