"""Lease private desktops, ports and warm browsers from offstage.

    with offstage.lease(ports=1) as lease:
        subprocess.run(["my-editor", f"--debug-port={lease.port}"], env=lease.environ())

A broker is started if none runs, for which offstaged must be on PATH.
"""

from ._broker import Broker
from ._connect import connect
from ._error import BrokerError
from ._lease import Browser, BrowserLease, Lease
from ._options import BrowserRequest, LeaseOptions
from ._shared import lease, lease_browser
from ._wire import Hello, Status

__all__ = [
    "Broker",
    "BrokerError",
    "Browser",
    "BrowserLease",
    "BrowserRequest",
    "Hello",
    "Lease",
    "LeaseOptions",
    "Status",
    "connect",
    "lease",
    "lease_browser",
]
