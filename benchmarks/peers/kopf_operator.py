"""The peer: kopf indexes the profiles, and a handler patches the pods that one selects.

It is handed the finished change, and reads no owner, namespace or node, so it has less to do than podplacer.
"""

import json
import os
from pathlib import Path
from typing import Any

import kopf

CHANGE = json.loads(os.environ["PEER_CHANGE"])


@kopf.on.startup()
async def configure(settings: Any, **_: Any) -> None:
    folder = Path(os.environ["PEER_CERT_DIR"])
    settings.posting.enabled = False
    settings.admission.server = kopf.WebhookServer(
        addr="127.0.0.1",
        port=int(os.environ["PEER_PORT"]),
        certfile=folder / "tls.crt",
        pkeyfile=folder / "tls.key",
    )


@kopf.index("scheduling.cci.io", "v2", "scheduleprofiles")
async def selectors(namespace: Any, spec: Any, **_: Any) -> Any:
    return {namespace: dict(spec["objectLabels"]["matchLabels"])}


@kopf.on.mutate("", "v1", "pods", id="mutate", operations=["CREATE"])
async def mutate(namespace: Any, labels: Any, patch: Any, **indices: Any) -> None:
    for selector in indices["selectors"].get(namespace, ()):
        if all(labels.get(key) == value for key, value in selector.items()):
            patch.update(CHANGE)
            return
