"""gunicorn's master process and settings."""

import contextlib
import gc
import logging
import os
import resource
import shutil
import signal
import socket
import tempfile
from collections.abc import Callable
from typing import Any

from gunicorn import arbiter, glogging
from gunicorn.app.base import BaseApplication

from webhook.server import metrics
from webhook.server.worker import Site, Stage, Worker

log = logging.getLogger(__name__)

_MAX_CONNECTIONS = 4096
_SETTINGS = {
    "worker_class": Worker,
    "worker_connections": _MAX_CONNECTIONS,
    # Longer than the API server's 90 s, so that it is always the one to close an idle connection.
    "keepalive": 120,
    "graceful_timeout": 12,
    "control_socket_disable": True,
    "forwarded_allow_ips": "",
    "loglevel": "warning",
}


def run(make_site: Callable[[], Site], host: str, port: int, workers: int) -> None:
    """Serves until a signal ends the process. SIGHUP replaces the workers."""
    listener, master = _listen(host, port), os.getpid()
    log.info("listening", extra={"host": host, "port": listener.getsockname()[1], "workers": workers})
    _allow_open_files(2 * _MAX_CONNECTIONS)
    folder = tempfile.mkdtemp(prefix="podplacer-")
    try:
        metrics.share_between_workers(folder)
        gc.freeze()  # or a worker's collector would copy every page that it shares with us
        _Master(_Application(make_site, bind=f"fd://{listener.detach()}", workers=workers)).run()
    finally:
        if os.getpid() == master:  # a worker leaves through here too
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
    with contextlib.suppress(OSError, ValueError):  # then connections wait their turn a little sooner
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
        hooks = {"logger_class": _Logger, "pre_fork": _note_cover, "child_exit": _forget}
        for name, value in (_SETTINGS | hooks | self._settings).items():
            self.cfg.set(name, value)


class _Master(arbiter.Arbiter):  # type: ignore[misc]
    """Retires a worker only once its successor has filled its cache."""

    def wait_for_signals(self, timeout: float) -> Any:
        """Briefly: neither a worker's change of stage nor, under gevent, a signal ends the wait."""
        return super().wait_for_signals(min(timeout, 0.1))

    def handle_hup(self) -> None:
        for _ in range(self.num_workers):
            self.spawn_worker()

    def manage_workers(self) -> None:
        staying = [worker for worker in self.WORKERS.values() if worker.stage != Stage.LEAVING]
        for _ in range(self.num_workers - len(staying)):
            self.spawn_worker()
        older, newest = staying[: -self.num_workers], staying[-self.num_workers :]
        relieved = all(worker.stage == Stage.READY for worker in newest)
        for worker in older:
            if relieved or worker.stage == Stage.STARTING:
                self.kill_worker(worker.pid, signal.SIGTERM)


def _note_cover(master: _Master, worker: Worker) -> None:
    worker.has_cover = any(each.stage == Stage.READY for each in master.WORKERS.values())


def _forget(_: _Master, worker: Worker) -> None:
    metrics.forget_worker(worker.pid)
