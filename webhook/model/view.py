"""All that a decision may ask of a cluster."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from webhook.model.base import ObjectMeta, OwnerReference
from webhook.model.catalog import Catalog
from webhook.model.devices import DeviceClass
from webhook.model.node import Node, NodeIndex
from webhook.model.pod import Pod, PodSpec
from webhook.model.storage import Storage


class View(Protocol):
    """The cluster as a decision sees it. A failed lookup raises, so None always means "absent"."""

    @property
    def catalog(self) -> Catalog: ...

    @property
    def nodes(self) -> NodeIndex: ...

    @property
    def storage(self) -> Storage: ...

    @property
    def device_classes(self) -> Mapping[str, DeviceClass]: ...

    def owner(self, namespace: str, reference: OwnerReference, child: ObjectMeta) -> ObjectMeta | None:
        """The owner of `child`; None where it does not exist, or we may not read it."""

    def namespace(self, name: str, *, fresh: bool = False) -> ObjectMeta | None:
        """Looks up a Namespace. With `fresh` it asks the API server, and not a cache."""

    def node(self, name: str) -> Node | None:
        """Looks up a node, even one that is too new to be in `nodes`."""

    def pods_in(self, namespace: str) -> Sequence[Pod]:
        """The namespace's pods in a dry run. The server has none, since anyone may send it a review."""

    def outage_guard_may_stop(self, namespace: str, spec: PodSpec) -> bool:
        """Whether the API server might refuse such a pod for lack of the quota label."""

    def lacks_controller(self) -> bool:
        """Whether it is known that no controller holds the Lease."""
