"""The broker's named pipe, with the same methods as on Unix.

A pipe that `open` returns allows one operation at a time, so a waiting read would block every write. This module uses
overlapped I/O instead, through the same standard module as multiprocessing and asyncio.
"""

import sys
import threading
from collections.abc import Callable

assert sys.platform == "win32"

import _winapi  # noqa: E402 - the assertion keeps mypy from checking this file for other systems

# SECURITY_SQOS_PRESENT with SECURITY_IDENTIFICATION, so that the pipe's server cannot act as this user.
_NO_IMPERSONATION = 0x00110000


class Pipe:
    def __init__(self, path: str) -> None:
        access, flags = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE, _winapi.FILE_FLAG_OVERLAPPED | _NO_IMPERSONATION
        try:
            self._handle = _winapi.CreateFile(path, access, 0, _winapi.NULL, _winapi.OPEN_EXISTING, flags, _winapi.NULL)
        except OSError as error:
            if error.winerror == _winapi.ERROR_PIPE_BUSY:
                raise BlockingIOError(f"{path} has no free instance") from error
            raise
        self._lock = threading.Lock()
        self._interrupted = False
        self._operations: set[_winapi.Overlapped] = set()

    def read(self) -> bytes:
        operation, _ = self._perform(lambda: _winapi.ReadFile(self._handle, 1 << 16, overlapped=True))
        return operation.getbuffer() or b""

    def write(self, data: bytes) -> None:
        _, written = self._perform(lambda: _winapi.WriteFile(self._handle, data, overlapped=True))
        if written < len(data):
            raise BrokenPipeError

    def _perform(self, start: "Callable[[], tuple[_winapi.Overlapped, int]]") -> "tuple[_winapi.Overlapped, int]":
        with self._lock:
            if self._interrupted:
                raise BrokenPipeError
            operation, _ = start()
            self._operations.add(operation)
        try:
            return operation, operation.GetOverlappedResult(True)[0]
        finally:
            with self._lock:
                self._operations.remove(operation)

    def interrupt(self) -> None:
        with self._lock:
            self._interrupted = True
            for operation in self._operations:
                operation.cancel()

    def close(self) -> None:
        _winapi.CloseHandle(self._handle)
