"""Whether the server answers and a controller leads."""

import time
from collections.abc import Iterator
from datetime import datetime

from webhook.cluster import configurations
from webhook.cluster.client import collection_path
from webhook.cluster.errors import ApiError, one_line
from webhook.install.doctor import certificates
from webhook.install.doctor.finding import CheckContext, Finding
from webhook.model import names
from webhook.model.decode import Json
from webhook.model.resource import LEASES, NAMESPACES, PODS, Resource
from webhook.model.workload import WORKLOAD_KINDS

# The hybrid label may not have this value, so the server repeats it in a denial, or in an audit warning.
_PROBE_VALUE = "doctor-probe"
_PROBE_TIMEOUT = 45.0
_RENEWAL_SECONDS = 6.0
_PODS = f"kubectl -n {names.NAMESPACE} get pods"


def check_server(context: CheckContext) -> Iterator[Finding]:
    """Checks that the server answers, by dry runs through the API server, as a pod would reach it."""
    if not context.configurations:
        return
    if missing := configurations.OURS.keys() - context.configurations.keys():
        named = ", ".join(f"{resource.kind} {configurations.OURS[resource]}" for resource in missing)
        problem = f"{named} does not exist"
        yield Finding("webhooks-missing", problem, "install again, or finish with `podplacer uninstall`")
    elif failure := _probe_failure(context):
        if "x509:" in failure or certificates.is_distrusted(context):
            problem = f"the API server does not trust the server's certificate: {failure}"
            yield Finding("certificate-untrusted", problem, "make caBundle hold the CA that signed it")
        else:
            problem = f"the server does not answer the API server: {failure}"
            yield Finding("server-down", problem, f"see `{_PODS}`, or start `podplacer serve`")


def check_controller(context: CheckContext) -> Iterator[Finding]:
    settings = context.settings
    if (
        context.configurations
        and (settings.ordering, settings.mode) == ("strict", "enforce")
        and not _leads(context)
    ):
        yield Finding(
            "no-controller",
            "ordering is strict and no controller holds the Lease, so gates and spills wait",
            f"see `{_PODS}`, or start `podplacer controller`; `podplacer release` frees the waiting pods",
        )


def _probe_failure(context: CheckContext) -> str:
    """Why a dry run did not reach the server, or "" if both webhook configurations reach it."""
    labels = {names.HYBRID_LABEL: _PROBE_VALUE}
    metadata = {"name": "podplacer-doctor", "labels": labels}
    pod = {"metadata": metadata, "spec": {"containers": [{"name": "probe", "image": "probe"}]}}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": pod}
    namespace = _probe_namespace(context)
    return _probe(context, PODS, namespace, pod) or _probe(
        context, WORKLOAD_KINDS["Deployment"], namespace, {"metadata": metadata, "spec": spec}
    )


def _probe_namespace(context: CheckContext) -> str:
    own = context.client.default_namespace
    return own if own not in names.EXCLUDED_NAMESPACES and context.client.get(NAMESPACES, own) else "default"


def _probe(context: CheckContext, resource: Resource, namespace: str, manifest: Json) -> str:
    body = {"apiVersion": resource.api_version, "kind": resource.kind, **manifest}
    try:
        response = context.client.transport.send(
            "POST", collection_path(resource, namespace), {"dryRun": "All"}, body, timeout=_PROBE_TIMEOUT
        )
    except ApiError as error:
        if '.podplacer.io" denied the request' in error.message:
            return ""
        if "failed calling webhook" in error.message and '.podplacer.io"' in error.message:
            return one_line(error.message)
        raise
    if _PROBE_VALUE in response.headers.get("Warning", ""):
        return ""
    return f"a dry run of a {resource.kind} with a wrong label passed with no word from podplacer"


def _leads(context: CheckContext) -> bool:
    lease = _lease(context)
    if not lease.get("holderIdentity") or not lease.get("renewTime"):
        return False
    if context.now < datetime.fromisoformat(lease["renewTime"]).timestamp() + lease.get(
        "leaseDurationSeconds", 0
    ):
        return True
    # Our clock may be ahead of the leader's.
    time.sleep(_RENEWAL_SECONDS)
    return _lease(context) != lease


def _lease(context: CheckContext) -> Json:
    return dict((context.client.get(LEASES, names.LEASE, names.NAMESPACE) or {}).get("spec", {}))
