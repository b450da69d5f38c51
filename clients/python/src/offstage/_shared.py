"""Takes leases on one connection that the whole process shares."""

from __future__ import annotations

import itertools
import math
import os
import sys
import threading
import time
from typing import TYPE_CHECKING, Any, cast

from ._broker import Broker
from ._connect import connect
from ._error import BrokerError, Stopped
from ._lease import BrowserLease, Lease
from ._options import BROWSER_CHOICES, BrowserOptions, LeaseOptions, as_mapping
from ._wire import Message

if TYPE_CHECKING:
    from typing_extensions import Unpack

# How many times a request is sent again after losing its broker. There is a limit because the request itself might be
# crashing the brokers.
_MAX_LOSSES = 10

_lock = threading.Lock()
_broker: Broker | None = None
_refs = itertools.count(1)


def shared_broker() -> Broker:
    """Return the process's connection, or a new one if that has ended."""
    global _broker
    with _lock:
        if _broker is None or _broker._connection.cause:
            _broker = connect(client=os.path.basename(sys.argv[0] if sys.argv else "") or "python")
            _broker._watch()
        return _broker


def lease(**options: Unpack[LeaseOptions]) -> Lease:
    """Lease a slot and its desktop, or whatever else the options ask for.

    It queues if necessary. If the broker restarts or crashes meanwhile, the request is sent to the next broker and keeps
    its place in the queue.
    """
    options.setdefault("wait", True)
    limit, asked = options.get("wait_ms"), time.monotonic()
    queued: Message = {"ref": str(next(_refs))}
    losses = 0
    while True:
        broker = shared_broker()
        announces_stop = "watch" in broker.hello["features"]
        try:
            return broker._lease(options, queued if announces_stop else {})
        except BrokerError as error:
            # Retrying starts a broker, so do not retry if this one may have been stopped on purpose.
            if error.code != "lost" or isinstance(error, Stopped) or not announces_stop or losses == _MAX_LOSSES:
                raise
        losses += 1
        if limit:
            options["wait_ms"] = max(1, math.ceil(limit - (time.monotonic() - asked) * 1000))


def lease_browser(**options: Unpack[BrowserOptions]) -> BrowserLease:
    """Lease a browser, as `lease` does. `screen` asks for a desktop as well, and sizes both."""
    rest: dict[str, Any] = dict(options)
    browser = {name: rest.pop(name) for name in BROWSER_CHOICES if name in rest}
    rest["browser"] = {**browser, **as_mapping(rest.get("browser"))}
    return cast(BrowserLease, lease(**rest))


def _reset_lock() -> None:
    global _lock
    _lock = threading.Lock()  # the thread that held it does not exist in a forked child


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reset_lock)
