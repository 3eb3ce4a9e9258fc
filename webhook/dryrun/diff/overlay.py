"""A live cluster with other rules."""

from webhook.dryrun.simulation.overlay import Live, Overlay
from webhook.model.base import ObjectMeta
from webhook.model.settings import Settings
from webhook.model.view import View


class WithRules(Overlay):
    """The live cluster with new rules laid over it. `files` holds them as the cluster would store them."""

    def __init__(self, files: View, live: Live, settings: Settings) -> None:
        super().__init__(files, live)
        if settings.mode == "audit":
            # In audit mode no pool puts its labels and taints on a node.
            for node in live.view.nodes:
                self.nodes.put(node)

    def namespace(self, name: str, *, fresh: bool = False) -> ObjectMeta | None:
        """The files' Namespace if they really have one, or else the live one. A made-up one has no uid."""
        stored = self._files.namespace(name)
        return stored if stored and stored.uid else super().namespace(name)
