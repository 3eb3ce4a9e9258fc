"""What `simulate --cluster` and `explain` read from a cluster, beyond its view."""

from collections.abc import Iterable

from webhook.cluster.client import Client
from webhook.cluster.trim import trimmed
from webhook.model.decode import decode
from webhook.model.document import Document
from webhook.model.pod import Pod
from webhook.model.resource import PODS, Resource

_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


def pods_of(client: Client) -> list[Pod]:
    pages = client.pages(PODS, fields=_UNFINISHED)
    return [trimmed(decode(item, Pod)) for page in pages for item in page.items or ()]


def documents_of(client: Client, resources: Iterable[Resource]) -> list[Document]:
    return [
        Document(
            manifest,
            resource.api_version,
            resource.kind,
            manifest["metadata"].get("namespace", ""),
            manifest["metadata"]["name"],
            lambda _: "the cluster",
        )
        for resource in resources
        for manifest in client.list(resource)
    ]
