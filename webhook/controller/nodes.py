"""Keeps the pools' labels and taints on the nodes that the webhook missed, or that were there before."""

import logging
from functools import partial

from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError
from webhook.controller.events import Events
from webhook.controller.metrics import Metrics
from webhook.controller.writer import Writer
from webhook.model.node import Node
from webhook.model.resource import NODES
from webhook.model.settings import Settings
from webhook.model.view import View
from webhook.nodepools.sync import Conflict, sync_node
from webhook.placement.decision import Event
from webhook.podspec.patch import conditional, node_patch_between

log = logging.getLogger(__name__)


class NodeSyncer:
    def __init__(
        self, client: Client, view: View, settings: Settings, writer: Writer, events: Events, metrics: Metrics
    ) -> None:
        self.conflicts: dict[str, list[Conflict]] = {}  # by node
        self._client, self._view, self._writer = client, view, writer
        self._events, self._metrics = events, metrics
        self._may_write = settings.mode == "enforce"
        self._busy: dict[str, bool] = {}  # by node: whether it must be synced again afterwards

    def sync(self, name: str, attempt: int = 0) -> None:
        node = self._view.nodes.get(name)
        self.conflicts.pop(name, None)
        if node is None:
            return
        synced = sync_node(node, self._view.catalog.pools)
        if synced.conflicts:
            self.conflicts[name] = synced.conflicts
        for conflict in synced.conflicts:
            self._events.record(NODES, node.metadata, Event("PoolConflict", f"On this node {conflict}."))
        if name in self._busy:
            self._busy[name] = True
        elif self._may_write and (patch := node_patch_between(node, synced.node)):
            self._busy[name] = False
            send = partial(self._client.json_patch, NODES, name, "", conditional(patch, node.metadata))
            self._writer.submit(
                send, lambda _: self._done(node, synced.node), partial(self._failed, name, attempt)
            )

    def _done(self, old: Node, new: Node) -> None:
        self._metrics.writes.labels("node", "done").inc()
        if not old.schedules_like(new):
            message = "podplacer brought this node's labels and taints in line with its pools."
            self._events.record(NODES, old.metadata, Event("PoolApplied", message, is_warning=False))
            log.info("applied a node's pools", extra={"node": old.metadata.name})
        if self._busy.pop(old.metadata.name):
            self.sync(old.metadata.name)

    def _failed(self, name: str, attempt: int, error: Exception) -> None:
        is_conflict = isinstance(error, ApiError) and error.is_changed_or_gone
        self._metrics.writes.labels("node", "conflict" if is_conflict else "refused").inc()
        if not is_conflict:
            log.warning("cannot patch a node", extra={"node": name, "error": str(error)})
        self._writer.retry(error, attempt, partial(self._again, name, attempt + 1))

    def _again(self, name: str, attempt: int) -> None:
        del self._busy[name]
        self.sync(name, attempt)
