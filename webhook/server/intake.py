"""Bounds the time and the memory of requests that have only partly arrived."""

import contextlib
import errno
import logging
import socket
import time
from typing import Any

log = logging.getLogger(__name__)

READ_SECONDS = 10  # from a request's first byte to its last
MAX_UNFINISHED_BYTES = 64 << 20  # in one worker


class Connection:
    """Stands in for a client's socket, and counts what gunicorn reads from it."""

    def __init__(self, sock: socket.socket, intake: "Intake") -> None:
        self._sock, self._intake = sock, intake
        self._is_dropped = False
        self.began: float | None = None  # None between requests
        self.held = 0  # bytes of this request that are in memory

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sock, name)

    def recv(self, size: int) -> bytes:
        if self.began is None:
            data = self._sock.recv(size)
            self.began = time.monotonic()
        else:
            self._intake.add(self)
            try:
                data = self._sock.recv(size)
            finally:
                self._intake.remove(self)
        if self._is_dropped:
            raise ConnectionResetError(errno.ECONNRESET, "the request stalled")
        self.held += len(data)
        return data

    def end_request(self) -> None:
        self.began, self.held = None, 0

    def drop(self) -> None:
        """Ends a blocked `recv`. It shuts a copy of the socket, since doing so through TLS would break it."""
        self._is_dropped = True
        with contextlib.suppress(OSError), socket.socket(fileno=socket.dup(self._sock.fileno())) as copy:
            copy.shutdown(socket.SHUT_RDWR)


class Intake:
    """The connections that wait for more of a request. An idle one is not among them."""

    def __init__(self) -> None:
        self._waiting: dict[Connection, None] = {}  # the longest silent first
        self._held = self._crowded_out = 0

    def add(self, connection: Connection) -> None:
        """Over the memory limit, drops the longest silent first. The API server never pauses in a review."""
        self._waiting[connection] = None
        self._held += connection.held
        while self._held > MAX_UNFINISHED_BYTES:
            self._drop(next(iter(self._waiting)))
            self._crowded_out += 1

    def remove(self, connection: Connection) -> None:
        if connection in self._waiting:
            del self._waiting[connection]
            self._held -= connection.held

    def tick(self) -> None:
        """Drops overdue requests. It logs one line for them all, so that clients cannot fill the log."""
        limit = time.monotonic() - READ_SECONDS
        overdue = [client for client in self._waiting if client.began is not None and client.began < limit]
        for connection in overdue:
            self._drop(connection)
        if overdue or self._crowded_out:
            counts = {"overdue": len(overdue), "for_memory": self._crowded_out}
            log.warning("dropped stalled requests", extra=counts)
            self._crowded_out = 0

    def _drop(self, connection: Connection) -> None:
        self.remove(connection)
        connection.drop()
