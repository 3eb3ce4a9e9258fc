"""Patches to pods that the quota guard watches. It lets only our own account and pool admins open a pool."""

from collections.abc import Sequence
from functools import cached_property

from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError
from webhook.cluster.impersonation import Impersonation
from webhook.model import names
from webhook.model.base import ObjectMeta
from webhook.model.decode import Json

_WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


class PodPatcher:
    """Patches pods. A user other than our own account impersonates the pool admins' group, if allowed."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def patch(self, pod: ObjectMeta, patch: Sequence[Json], *, dry_run: bool = False) -> str:
        """Returns the pod's new resourceVersion."""
        client = self._as_pool_admin if names.QUOTA_LABEL in pod.labels else self._client
        try:
            return client.patch_pod(pod, patch, dry_run=dry_run)
        except ApiError as error:
            if client is self._client or "cannot impersonate" not in error.message:
                raise
        return self._client.patch_pod(pod, patch, dry_run=dry_run)

    @cached_property
    def _as_pool_admin(self) -> Client:
        if self._client.transport.impersonation:
            # The API server would add the group on the strength of the base user's rights, not this user's.
            return self._client
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        user = self._client.request("POST", _WHO_AM_I, body=review)["status"]["userInfo"]
        groups = user.get("groups", [])
        if user["username"] == names.CONTROLLER_USER or names.POOL_ADMINS in groups:
            return self._client
        member = Impersonation(user["username"], groups=(names.POOL_ADMINS, *groups))
        return Client(self._client.transport.acting_as(member))
