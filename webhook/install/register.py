"""Registering a server that runs outside the cluster."""

import base64
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from webhook.cluster import configurations
from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError, ClusterError
from webhook.install.outage_policy import BINDING, POLICY, remove_outage_policy
from webhook.install.shipped import shipped_objects
from webhook.model import names
from webhook.model.decode import Json
from webhook.model.errors import InvalidError, quote
from webhook.model.resource import CRDS, NAMESPACES, Resource
from webhook.model.settings import Settings
from webhook.pki import ca_bundle, ensure_certificates

_ESTABLISH_SECONDS = 30
_FOR_PLACEHOLDERS = (
    Resource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False),
    Resource("rbac.authorization.k8s.io/v1", "Role", "roles"),
    Resource("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings"),
)


def host_of(url: str) -> str:
    """The host of a URL that the API server would accept for a webhook."""
    try:
        parts = urlsplit(url)
        plain = parts.port != 0 and url.isprintable() and not set(url) & set("@?# ")
        if parts.scheme == "https" and parts.hostname and plain:
            return parts.hostname
    except ValueError:
        pass
    raise InvalidError(
        "--url", f"{quote(url)} will not do; write it like https://HOST:8443, with no user or query"
    )


def register(client: Client, url: str, cert_dir: Path, settings: Settings) -> Iterator[str]:
    """Applies our namespaces, CRDs, admission objects and placeholders' rights, with a line for each."""
    host = host_of(url)
    _refuse_to_take_over(client)
    ensure_certificates(cert_dir, [host])
    bundle = base64.b64encode(ca_bundle(cert_dir)).decode()
    objects = shipped_objects(settings)
    has_outage_policy = any(manifest["kind"] == POLICY.kind for manifest in objects)
    if not has_outage_policy:
        yield from remove_outage_policy(client)
    for resource in (NAMESPACES, CRDS, *configurations.OURS):
        for manifest in (manifest for manifest in objects if manifest["kind"] == resource.kind):
            name = manifest["metadata"]["name"]
            if resource == CRDS and (found := client.get(CRDS, name)) and not configurations.is_ours(found):
                yield f"{resource.kind}/{name} left alone, because podplacer did not create it"
                continue
            client.apply(resource, _pointed_at(manifest, url, bundle))
            if resource == CRDS:
                _wait_until_established(client, name)
            yield f"{resource.kind}/{name} applied"
    if has_outage_policy:
        loss = "quotas will not hold in an outage"
        yield from _apply_if_allowed(client, objects, (POLICY, BINDING), names.OUTAGE_POLICY, loss)
    # The placeholders' PriorityClass, Role and RoleBinding have one name.
    name, loss = names.PLACEHOLDER_PRIORITY_CLASS, "placeholders will not work"
    yield from _apply_if_allowed(client, objects, _FOR_PLACEHOLDERS, name, loss)


def _apply_if_allowed(
    client: Client, objects: list[Json], resources: Iterable[Resource], name: str, loss: str
) -> Iterator[str]:
    """Applies objects that not every cluster needs. A user who lacks the right is told what they lose."""
    by_kind = {manifest["kind"]: manifest for manifest in objects if manifest["metadata"]["name"] == name}
    for resource in resources:
        try:
            client.apply(resource, by_kind[resource.kind])
            yield f"{resource.kind}/{name} applied"
        except ApiError as error:
            if error.status != 403:
                raise
            yield f"{resource.kind}/{name} left out, so {loss}: {error}"


def _refuse_to_take_over(client: Client) -> None:
    for configuration in configurations.installed(client).values():
        if any("service" in webhook["clientConfig"] for webhook in configuration.get("webhooks", ())):
            raise ClusterError(
                "podplacer already runs inside this cluster; uninstall it before you register another"
            )


def _pointed_at(manifest: Json, url: str, bundle: str) -> Json:
    for webhook in manifest.get("webhooks", ()):
        path = webhook["clientConfig"]["service"]["path"]
        webhook["clientConfig"] = {"url": url.rstrip("/") + path, "caBundle": bundle}
    return manifest


def _wait_until_established(client: Client, name: str) -> None:
    """Waits until the API server serves a new CRD. Until then it refuses objects of that kind."""
    deadline = time.monotonic() + _ESTABLISH_SECONDS
    while time.monotonic() < deadline:
        conditions = (client.get(CRDS, name) or {}).get("status", {}).get("conditions") or ()
        if ("Established", "True") in ((condition["type"], condition["status"]) for condition in conditions):
            return
        time.sleep(0.05)
    raise ClusterError(f"the API server does not serve {name} yet; see `kubectl describe crd {name}`")
