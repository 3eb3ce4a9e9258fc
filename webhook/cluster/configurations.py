"""Our two webhook configurations, and the label that marks an object as ours."""

from webhook.cluster.client import Client
from webhook.model import names
from webhook.model.decode import Json
from webhook.model.resource import Resource

_GROUP = "admissionregistration.k8s.io/v1"
MUTATING = Resource(_GROUP, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", namespaced=False)
VALIDATING = Resource(
    _GROUP, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", namespaced=False
)
OURS = {MUTATING: names.MUTATING_CONFIGURATION, VALIDATING: names.VALIDATING_CONFIGURATION}


def installed(client: Client) -> dict[Resource, Json]:
    found = {resource: client.get(resource, name) for resource, name in OURS.items()}
    return {resource: manifest for resource, manifest in found.items() if manifest}


def is_ours(manifest: Json) -> bool:
    key, value = names.OWNED_LABEL
    return bool(manifest["metadata"].get("labels", {}).get(key) == value)
