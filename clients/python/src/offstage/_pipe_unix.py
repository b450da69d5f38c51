"""The broker's socket. One thread may read it while another writes."""

import contextlib
import os
import socket
import sys

from ._error import BrokerError

assert sys.platform != "win32"

# The maximum length of a socket's address, in bytes.
_MAX_ADDRESS = 107 if sys.platform == "linux" else 103


class Pipe:
    def __init__(self, path: str) -> None:
        """Connect. It raises BlockingIOError if the broker is too busy to accept the connection."""
        owner = os.stat(path).st_uid
        if owner != os.geteuid():
            raise BrokerError("unauthorized", f"{path} belongs to another user (uid {owner})")
        with contextlib.ExitStack() as stack:
            if len(os.fsencode(path)) > _MAX_ADDRESS:
                if sys.platform != "linux":
                    raise BrokerError("no-broker", f"{path} is too long for a socket; set OFFSTAGE_HOME to a shorter path")
                folder = os.open(os.path.dirname(path), os.O_RDONLY)
                stack.callback(os.close, folder)
                path = f"/proc/self/fd/{folder}/{os.path.basename(path)}"
            self._socket = socket.socket(socket.AF_UNIX)
            try:
                self._socket.setblocking(False)  # a full backlog would block it for as long as the broker is frozen
                self._socket.connect(path)
            except OSError:
                self._socket.close()
                raise
        self._socket.setblocking(True)

    def read(self) -> bytes:
        """Wait for some bytes. At the end it returns none, or raises OSError."""
        return self._socket.recv(1 << 16)

    def write(self, data: bytes) -> None:
        self._socket.sendall(data, getattr(socket, "MSG_NOSIGNAL", 0))  # some programs let SIGPIPE end them

    def interrupt(self) -> None:
        """Make every read and write fail, including those that are waiting."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._socket.close()
