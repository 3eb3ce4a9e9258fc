"""A new leader's first act. Each patch names a resourceVersion, so writing to a pod voids an old leader's."""

import logging
from concurrent.futures import ThreadPoolExecutor

from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError
from webhook.cluster.trim import trimmed
from webhook.controller.writer import WORKERS, RateLimit, is_refusal
from webhook.model.decode import decode
from webhook.model.errors import InvalidError
from webhook.model.pod import Pod
from webhook.model.resource import PODS
from webhook.model.settings import Settings
from webhook.model.view import View
from webhook.placement.takeover import stamped
from webhook.podspec.patch import conditional, patch_between

log = logging.getLogger(__name__)

_ATTEMPTS = 3


def stamp_waiting_pods(client: Client, view: View, settings: Settings, epoch: int, leader: str) -> int:
    """Raises a ClusterError where it must be done again. Counting may start only after it has returned."""
    limit, stamps = RateLimit(), []
    for page in client.pages(PODS, fields="spec.nodeName="):
        for raw in page.items or ():
            try:
                pod = trimmed(decode(raw, Pod))
            except InvalidError:  # no leader can read it, so none has written to it
                continue
            if new := stamped(pod, view, settings, epoch, leader):
                stamps.append((pod, new))
    with ThreadPoolExecutor(WORKERS) as pool:
        return sum(pool.map(lambda pair: _stamp(client, limit, *pair), stamps))


def _stamp(client: Client, limit: RateLimit, pod: Pod, new: Pod) -> bool:
    metadata, patch = pod.metadata, conditional(patch_between(pod, new), pod.metadata)
    for attempts_left in reversed(range(_ATTEMPTS)):
        limit.wait()
        try:
            client.patch_pod(metadata, patch)
        except ApiError as error:
            if not is_refusal(error):
                raise
            if error.is_changed_or_gone:  # it has changed, which voids old patches just as well
                return False
            # What refuses this write refuses an old leader's too, and one pod must not hold up the rest.
            if not attempts_left:
                fields = {"pod": f"{metadata.namespace}/{metadata.name}", "error": str(error)}
                log.warning("cannot stamp a pod", extra=fields)
        else:
            return True
    return False
