"""From a kind as kubectl takes it to where it lives in the API."""

from collections.abc import Iterator

from webhook.cluster.client import Client, version_path
from webhook.cluster.errors import ApiError
from webhook.model.base import Value
from webhook.model.decode import convert
from webhook.model.resource import Resource

_UNAVAILABLE = (403, 404, 503)  # an aggregated API that is down must not hide the others


class Served(Value, frozen=True):
    name: str = ""
    kind: str = ""
    namespaced: bool = True
    verbs: tuple[str, ...] = ()
    singular_name: str = ""
    short_names: tuple[str, ...] = ()


class _Resources(Value, frozen=True):
    resources: tuple[Served, ...] = ()


class _Version(Value, frozen=True):
    version: str = ""


class _Group(Value, frozen=True):
    name: str = ""
    versions: tuple[_Version, ...] = ()  # the preferred first


class _Groups(Value, frozen=True):
    groups: tuple[_Group, ...] = ()


def served(client: Client, api_version: str, timeout: float | None = None) -> list[Served]:
    """The kinds of an API version whose objects can be read by name."""
    answer = convert(client.request("GET", version_path(api_version), timeout=timeout), _Resources)
    return [resource for resource in answer.resources if "/" not in resource.name and "get" in resource.verbs]


def find_resource(client: Client, spelling: str) -> Resource | None:
    """Finds a kind by any spelling that kubectl takes, such as `deploy` or `deployments.v1.apps`."""
    word, _, qualifier = spelling.lower().partition(".")
    for api_version in _api_versions(client, qualifier):
        try:
            kinds = served(client, api_version)
        except ApiError as error:
            if error.status not in _UNAVAILABLE:
                raise
            continue
        for resource in kinds:
            if word and word in (
                resource.name,
                resource.singular_name,
                resource.kind.lower(),
                *resource.short_names,
            ):
                return Resource(api_version, resource.kind, resource.name, resource.namespaced)
    return None


def _api_versions(client: Client, qualifier: str) -> Iterator[str]:
    if qualifier in ("", "v1", "v1."):
        yield "v1"
    for group in convert(client.request("GET", "/apis"), _Groups).groups:
        for version in group.versions:
            if group.name.startswith(qualifier) or qualifier == f"{version.version}.{group.name}":
                yield f"{group.name}/{version.version}"
