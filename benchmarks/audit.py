"""The controller's writes, as the API server counts them."""

import json
import tempfile
from collections import Counter
from pathlib import Path
from typing import Self

from webhook.model import names

_WRITES = ["create", "update", "patch", "delete", "deletecollection"]
_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "users": [names.CONTROLLER_USER], "verbs": _WRITES}],
}


class AuditLog:
    """A context manager. Give `flags` to the API server."""

    def __enter__(self) -> Self:
        self._folder = tempfile.TemporaryDirectory()
        policy, self._log = Path(self._folder.name, "policy.json"), Path(self._folder.name, "audit.log")
        policy.write_text(json.dumps(_POLICY))
        self.flags = [f"--audit-policy-file={policy}", f"--audit-log-path={self._log}"]
        self._log.touch()
        self._taken = 0
        return self

    def __exit__(self, *_: object) -> None:
        self._folder.cleanup()

    def take(self) -> Counter[str]:
        """By resource, since the last call. A request that failed counts too."""
        lines = self._log.read_text().split("\n")[self._taken : -1]
        self._taken += len(lines)
        return Counter(json.loads(line)["objectRef"]["resource"] for line in lines)
