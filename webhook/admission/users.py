"""Which users the guards on nodes, quotas and caps let pass."""

from webhook.admission.review import UserInfo
from webhook.model import names
from webhook.model.pod import Pod
from webhook.model.settings import Settings

WAY_OUT = f"or ask a member of {names.POOL_ADMINS}"
# Without --use-service-account-credentials, every built-in controller acts under this name.
_CONTROLLER_MANAGER = "system:kube-controller-manager"


def is_pool_admin(user: UserInfo, settings: Settings) -> bool:
    """Whether the user is our controller, or is exempt from the guards by name or by group."""
    named = user.username == names.CONTROLLER_USER or user.username in settings.guard_users
    return named or not {names.POOL_ADMINS, *settings.guard_groups}.isdisjoint(user.groups or ())


def is_from_a_daemon_set(pod: Pod, user: UserInfo) -> bool:
    owner = pod.metadata.controller
    claims_one = owner is not None and owner.kind == "DaemonSet"
    return user.username == names.DAEMON_SET_CONTROLLER or (
        user.username == _CONTROLLER_MANAGER and claims_one
    )


def may_pass_quotas(pod: Pod, user: UserInfo, settings: Settings) -> bool:
    """Whether this user's new pod is exempt from quotas. A kubelet only mirrors pods that run already."""
    is_a_kubelet = "system:nodes" in (user.groups or ())
    return is_a_kubelet or is_pool_admin(user, settings) or is_from_a_daemon_set(pod, user)
