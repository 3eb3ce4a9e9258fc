"""Checks that the API server is configured to call us."""

import logging
import threading
import time

from webhook.cluster import configurations
from webhook.cluster.client import Client
from webhook.cluster.errors import ClusterError
from webhook.server.metrics import Metrics

log = logging.getLogger(__name__)

_PERIOD = 5.0


class Registration:
    def __init__(self, client: Client, metrics: Metrics) -> None:
        self._client, self._metrics = client, metrics

    def start(self) -> None:
        threading.Thread(target=self._run, name="registration", daemon=True).start()

    def _run(self) -> None:
        reported = ""
        while True:
            try:
                problem = self._check()
            except ClusterError as error:
                problem = f"cannot check the webhook configurations: {error}"
            if problem and problem != reported:
                log.warning("%s", problem)
            reported = problem
            time.sleep(_PERIOD)

    def _check(self) -> str:
        """What is wrong, if anything."""
        installed = configurations.installed(self._client)
        missing = [
            configuration.kind for configuration in configurations.OURS if configuration not in installed
        ]
        self._metrics.missing_configurations.set(len(missing))
        return f"podplacer has no {' and no '.join(missing)}; install it again" if missing else ""
