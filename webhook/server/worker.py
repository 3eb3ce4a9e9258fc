"""gunicorn's gevent worker, with deadlines on slow clients and a shutdown that drops no request."""

import contextlib
import errno
import logging
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any
from wsgiref.types import WSGIApplication

import gevent
from gevent.pool import Pool
from gevent.server import StreamServer
from gunicorn.http.errors import ParseException
from gunicorn.workers.ggevent import GeventWorker

from webhook.server.intake import Connection, Intake
from webhook.server.tls import ServingCertificate

log = logging.getLogger(__name__)

_HANDSHAKE_SECONDS = 10
_REQUEST_SECONDS = 30  # the longest that the API server waits for any webhook
_TICK = 0.2
_LAST_CALL = 2.0
_DISCARD_STEP = 1 << 16
_LARGE_HEADER = 1 << 14


@dataclass(frozen=True)
class Site:
    """What one worker serves. It is made after the fork, so it may have started threads."""

    app: WSGIApplication
    certificate: ServingCertificate
    is_ready: Callable[[], bool] = lambda: True
    tick: Callable[[], None] = lambda: None


class Worker(GeventWorker):  # type: ignore[misc]
    site: Site

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._intake = Intake()
        self._busy = 0
        self._hurried = False

    def load_wsgi(self) -> None:
        self.site = self.app.load()
        self.wsgi = self.site.app

    def run(self) -> None:
        (listener,) = self.sockets
        connections = Pool(self.worker_connections)
        # gunicorn asks for the listener's name after each handshake, and by then we may have closed it.
        name = listener.getsockname()
        stand_in = SimpleNamespace(getsockname=lambda: name)
        server = StreamServer(listener, partial(self._connected, stand_in), spawn=connections)
        if self.cfg.workers > 1:
            server.max_accept = 1
        server.start()
        self._tick_while(lambda: self.alive and not self.site.is_ready())
        if self.alive:
            log.info("a worker is ready", extra={"pid": self.pid})
        self._tick_while(lambda: self.alive)
        server.close()
        log.info("a worker is leaving", extra={"pid": self.pid})
        if not self._hurried:
            self._drain(connections)

    def handle_quit(self, sig: int, frame: object) -> None:
        """Stops at once on Ctrl-C. gunicorn's own handler raises in a greenlet, and prints a traceback."""
        self.alive, self._hurried = False, True

    def handle_request(self, listener_name: Any, req: Any, sock: Connection, addr: Any) -> None:
        if sock.held > _LARGE_HEADER:  # gunicorn would keep the header while the connection is idle.
            req.force_close()
        self._busy += 1
        try:
            with gevent.Timeout(_REQUEST_SECONDS, False):
                super().handle_request(listener_name, req, sock, addr)
                if _discard(req.body, sock):
                    return
            raise StopIteration  # This tells gunicorn to close the connection.
        finally:
            self._busy -= 1
            sock.end_request()

    def _connected(self, listener: Any, client: socket.socket, address: Any) -> None:
        secured = None
        with contextlib.suppress(OSError), gevent.Timeout(_HANDSHAKE_SECONDS, False):
            secured = self.site.certificate.context.wrap_socket(client, server_side=True)
        if secured:
            self.handle(listener, Connection(secured, self._intake), address)

    def _drain(self, connections: Pool) -> None:
        """Closes connections late, since the API server never retries a request on one that we closed.

        For two seconds each answer tells it to close. Connections that outlast that are not in use.
        """
        last_call = time.monotonic() + _LAST_CALL
        deadline = time.monotonic() + self.cfg.graceful_timeout - 1
        self._tick_while(lambda: bool(connections) and time.monotonic() < last_call)
        self._tick_while(lambda: self._busy > 0 and time.monotonic() < deadline)
        connections.kill(ConnectionResetError(errno.ECONNRESET, "the worker is leaving"), timeout=0.5)

    def _tick_while(self, condition: Callable[[], bool]) -> None:
        while condition():
            self.notify()
            self.site.certificate.reload()
            self.site.tick()
            self._intake.tick()
            gevent.sleep(_TICK)


def _discard(body: Any, connection: Connection) -> bool:
    """Reads the rest of a refused body. Unlike gunicorn's own loop, it lets other requests run meanwhile."""
    try:
        while not body.failed and body.read(_DISCARD_STEP):
            connection.held = 0
            gevent.sleep(0.001)
    except (OSError, ParseException):
        return False
    return not body.failed
