"""The admission policy that guards quotas while the server is down, and its binding."""

import time
from collections.abc import Iterator

from webhook.cluster.client import Client
from webhook.model import names
from webhook.model.resource import Resource

_GROUP = "admissionregistration.k8s.io/v1"
POLICY = Resource(_GROUP, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", namespaced=False)
BINDING = Resource(
    _GROUP, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", namespaced=False
)
# An API server reloads its policies once a second.
_RELOAD_SECONDS = 2.0


def remove_outage_policy(client: Client) -> Iterator[str]:
    """Deletes the policy and its binding.

    Call this while the server still labels pods, because the policy refuses those without the quota label.
    """
    deleted = [resource for resource in (BINDING, POLICY) if client.delete(resource, names.OUTAGE_POLICY)]
    yield from (f"{resource.kind}/{names.OUTAGE_POLICY} deleted" for resource in deleted)
    if deleted:
        time.sleep(_RELOAD_SECONDS)
