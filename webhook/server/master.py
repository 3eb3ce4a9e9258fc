"""gunicorn's master process and settings."""

import contextlib
import gc
import logging
import os
import resource
import shutil
import socket
import tempfile
from collections.abc import Callable
from typing import Any

from gunicorn import glogging
from gunicorn.app.base import BaseApplication

from webhook.server import metrics
from webhook.server.worker import Site, Worker

log = logging.getLogger(__name__)

_MAX_CONNECTIONS = 4096
_SETTINGS = {
    "worker_class": Worker,
    "worker_connections": _MAX_CONNECTIONS,
    # This outlasts the API server's 90 s, so that it is always the one to close an idle connection.
    "keepalive": 120,
    "graceful_timeout": 12,
    "control_socket_disable": True,
    "forwarded_allow_ips": "",
    "loglevel": "warning",
}


def run(make_site: Callable[[], Site], host: str, port: int, workers: int) -> None:
    """Serves until a signal ends the process."""
    listener, master = _listen(host, port), os.getpid()
    log.info("listening", extra={"host": host, "port": listener.getsockname()[1], "workers": workers})
    _allow_open_files(2 * _MAX_CONNECTIONS)
    folder = tempfile.mkdtemp(prefix="podplacer-")
    try:
        metrics.share_between_workers(folder)
        gc.freeze()  # Otherwise a worker's collector would copy every page that it shares with us.
        _Application(make_site, bind=f"fd://{listener.detach()}", workers=workers).run()
    finally:
        if os.getpid() == master:  # A forked worker also exits through this block.
            shutil.rmtree(folder, ignore_errors=True)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except (OSError, ValueError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise OSError(f"cannot listen on port {port} of {host}: {reason}; choose another --bind") from None


def _allow_open_files(wanted: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(OSError, ValueError):  # The server also works with the lower limit.
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(wanted, hard)), hard))


class _Logger(glogging.Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        super().setup(cfg)
        self.error_log.handlers.clear()
        self.error_log.propagate = True


class _Application(BaseApplication):  # type: ignore[misc]
    def __init__(self, make_site: Callable[[], Site], **settings: object) -> None:
        self.load = make_site
        self._settings = settings
        super().__init__()

    def load_config(self) -> None:
        hooks = {"logger_class": _Logger, "child_exit": lambda _, worker: metrics.forget_worker(worker.pid)}
        for name, value in (_SETTINGS | hooks | self._settings).items():
            self.cfg.set(name, value)
