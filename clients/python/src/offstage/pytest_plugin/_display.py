"""This process's own use of a leased desktop."""

import sys

from .._lease import Lease

if sys.platform == "win32":
    import ctypes
    from ctypes import wintypes

    _GENERIC_ALL = 0x10000000

    def move_thread(lease: Lease) -> None:
        """Make the calling thread create its windows on the lease's desktop."""
        user32 = ctypes.WinDLL("user32", use_last_error=True)
        user32.OpenDesktopW.restype = wintypes.HANDLE
        desktop = user32.OpenDesktopW(lease.desktop, 0, False, _GENERIC_ALL)
        if not desktop or not user32.SetThreadDesktop(wintypes.HANDLE(desktop)):
            raise ctypes.WinError(ctypes.get_last_error())

    def is_open(lease: Lease) -> bool:
        """Report whether this process is connected to the lease's X server, which it never is on Windows."""
        return False

else:
    import contextlib
    import os
    import socket
    import stat

    def move_thread(lease: Lease) -> None:
        """Do nothing, because DISPLAY chooses the desktop."""

    def is_open(lease: Lease) -> bool:
        """Report whether this process is connected to the lease's X server or compositor.

        Toolkits keep their connection for good, and end the process if it breaks.
        """
        display, compositor = lease.env.get("DISPLAY"), lease.env.get("WAYLAND_DISPLAY")
        paths = (display and "/.X11-unix/X" + display.lstrip(":"), compositor)
        addresses = tuple(os.fsencode(path) for path in paths if path)
        if not addresses:
            return False
        for descriptor in map(int, os.listdir("/proc/self/fd")):
            with contextlib.suppress(OSError):
                if stat.S_ISSOCK(os.fstat(descriptor).st_mode) and _peer(descriptor).endswith(addresses):
                    return True
        return False

    def _peer(descriptor: int) -> bytes:
        # With SOCK_NONBLOCK, Python does not apply its default timeout, which would change the descriptor's mode.
        borrowed = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | getattr(socket, "SOCK_NONBLOCK", 0), 0, descriptor)
        try:
            peer = borrowed.getpeername()
        finally:
            borrowed.detach()
        return os.fsencode(peer) if isinstance(peer, (str, bytes)) else b""
