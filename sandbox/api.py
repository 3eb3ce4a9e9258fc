"""A light client on plain dicts. It shares no code with the product, so it can judge it."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import urllib3

Json = dict[str, Any]

GROUPS = {
    "v1": "Namespace* Node* PersistentVolume* Pod ConfigMap Event LimitRange PersistentVolumeClaim "
    "ReplicationController ResourceQuota Secret Service ServiceAccount",
    "admissionregistration.k8s.io/v1": "MutatingWebhookConfiguration* ValidatingWebhookConfiguration* "
    "ValidatingAdmissionPolicy* ValidatingAdmissionPolicyBinding*",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition*",
    "apps/v1": "DaemonSet Deployment ReplicaSet StatefulSet ControllerRevision",
    "batch/v1": "CronJob Job",
    "coordination.k8s.io/v1": "Lease",
    "node.k8s.io/v1": "RuntimeClass*",
    "podplacer.io/v1alpha1": "ClusterPlacementPolicy* PlacementPool* PlacementQuota* PlacementPolicy",
    "policy/v1": "PodDisruptionBudget",
    "rbac.authorization.k8s.io/v1": "ClusterRole* ClusterRoleBinding* Role RoleBinding",
    "resource.k8s.io/v1": "DeviceClass* ResourceSlice*",
    "scheduling.alibabacloud.com/v1alpha1": "ResourcePolicy",
    "scheduling.cci.io/v2": "ScheduleProfile",
    "scheduling.k8s.io/v1": "PriorityClass*",
    "storage.k8s.io/v1": "CSIDriver* CSINode* StorageClass* VolumeAttachment*",
}  # a star marks a kind that has no namespace
API_VERSIONS = {kind.rstrip("*"): version for version, kinds in GROUPS.items() for kind in kinds.split()}
CLUSTER_WIDE = {kind[:-1] for kinds in GROUPS.values() for kind in kinds.split() if kind.endswith("*")}
ALL_NAMESPACES = "*"
WARNING = re.compile(r'299 - ("(?:[^"\\]|\\.)*")')


class ApiError(Exception):
    """The API server refused. `message` holds a webhook's denial."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


class Answer(Json):
    """The object that the API server returned, and the warnings that came with it."""

    warnings: list[str]


@dataclass(frozen=True)
class Api:
    """Methods take a kind, or `GROUP/VERSION/Kind` for one that GROUPS lacks.

    `namespace` is the default for objects and calls that name none.
    """

    url: str
    token: str
    pool: urllib3.PoolManager
    namespace: str = "default"

    @classmethod
    def connect(cls, url: str, token: str, ca_file: Path) -> "Api":
        return cls(
            url, token, urllib3.PoolManager(ca_certs=str(ca_file), maxsize=32, retries=False, timeout=60)
        )

    def within(self, namespace: str) -> "Api":
        """The same client with another default namespace. `*` lists across all of them."""
        return Api(self.url, self.token, self.pool, namespace)

    def create(self, body: Json, *, dry_run: bool = False) -> Answer:
        return self.request("POST", self._collection_of(body), body, {"dryRun": "All"} if dry_run else {})

    def apply(self, body: Json) -> Answer:
        """Server-side apply, taking over any conflict."""
        path = f"{self._collection_of(body)}/{body['metadata']['name']}"
        query = {"fieldManager": "sandbox", "force": "true"}
        return self.request("PATCH", path, body, query, "application/apply-patch+yaml")

    def replace(self, body: Json, *, subresource: str = "") -> Answer:
        path = f"{self._collection_of(body)}/{body['metadata']['name']}/{subresource}"
        return self.request("PUT", path.rstrip("/"), body)

    def get(self, kind: str, name: str) -> Answer:
        return self.request("GET", f"{self.path(kind)}/{name}")

    def find(self, kind: str, name: str) -> Answer | None:
        try:
            return self.get(kind, name)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def patch(self, kind: str, name: str, patch: Json | list[Json], *, subresource: str = "") -> Answer:
        """A dict is a merge patch, and a list is a JSON patch."""
        content_type = f"application/{'merge' if isinstance(patch, dict) else 'json'}-patch+json"
        path = f"{self.path(kind)}/{name}/{subresource}".rstrip("/")
        return self.request("PATCH", path, patch, {}, content_type)

    def scale(self, name: str, replicas: int, kind: str = "Deployment") -> None:
        self.patch(kind, name, {"spec": {"replicas": replicas}}, subresource="scale")

    def delete(self, kind: str, name: str, *, now: bool = False) -> None:
        """Delete an object if it exists. `now` skips a pod's grace period."""
        self._delete(f"{self.path(kind)}/{name}", {"gracePeriodSeconds": "0"} if now else {})

    def delete_all(self, kind: str, labels: str = "") -> None:
        self._delete(self.path(kind), {"gracePeriodSeconds": "0", "labelSelector": labels})

    def watch(self, kind: str, since: str, seconds: int = 300) -> urllib3.BaseHTTPResponse:
        """An open stream, for `events`. Another thread may call its `shutdown`."""
        query = {"watch": "1", "resourceVersion": since, "timeoutSeconds": str(seconds)}
        return self._send("GET", self.path(kind), None, query, "application/json", stream=seconds)

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Mapping[str, str] = {},
        content_type: str = "application/json",
    ) -> Answer:
        response = self._send(method, path, body, query, content_type)
        is_json = response.headers.get("Content-Type", "").startswith("application/json")
        answer = Answer(response.json() if is_json else {"text": response.data.decode()})
        answer.warnings = [json.loads(text) for text in WARNING.findall(response.headers.get("Warning", ""))]
        return answer

    def path(self, kind: str) -> str:
        api_version, _, kind = kind.rpartition("/")
        api_version = api_version or API_VERSIONS[kind]
        root = "/api/v1" if api_version == "v1" else f"/apis/{api_version}"
        plural = re.sub("ys$", "ies", re.sub("sss$", "sses", f"{kind.lower()}s"))
        if kind in CLUSTER_WIDE or self.namespace == ALL_NAMESPACES:
            return f"{root}/{plural}"
        return f"{root}/namespaces/{self.namespace}/{plural}"

    def _collection_of(self, body: Json) -> str:
        namespace = body["metadata"].get("namespace", self.namespace)
        return self.within(namespace).path(f"{body['apiVersion']}/{body['kind']}")

    def _delete(self, path: str, query: Mapping[str, str]) -> None:
        try:
            self.request("DELETE", path, None, {"propagationPolicy": "Background", **query})
        except ApiError as error:
            if error.status != 404:
                raise

    def _send(
        self,
        method: str,
        path: str,
        body: object,
        query: Mapping[str, str],
        content_type: str,
        stream: int = 0,
    ) -> urllib3.BaseHTTPResponse:
        response = self.pool.request_encode_url(
            method,
            self.url + path,
            fields=query,
            body=None if body is None else json.dumps(body).encode(),  # type: ignore[arg-type]
            headers={"Authorization": f"Bearer {self.token}", "Content-Type": content_type},
            preload_content=not stream,  # type: ignore[arg-type]
            timeout=stream + 60,  # type: ignore[arg-type]
        )
        if response.status >= 400:
            text = response.data.decode()
            raise ApiError(response.status, json.loads(text).get("message", "") if text[:1] == "{" else text)
        return response

    # Last, because its name hides the built-in from the annotations below it.
    def list(self, kind: str, labels: str = "", fields: str = "") -> list[Json]:
        """`labels` and `fields` are selectors, such as `app=web`."""
        query = {"labelSelector": labels, "fieldSelector": fields}
        # Kubernetes 1.30 leaves the field out of an empty list of admission policies.
        return list(self.request("GET", self.path(kind), None, query).get("items", ()))


def events(stream: urllib3.BaseHTTPResponse) -> Iterator[tuple[str, Json]]:
    """Each event of a watch: its type and its object."""
    for line in stream:
        event = json.loads(line)
        yield event["type"], event["object"]
