"""Pods and users that the tests of the guards on quotas and caps share."""

from webhook.model import names

GATE = [{"name": names.GATE}]
PASSERS = [
    {"user": names.CONTROLLER_USER},
    {"groups": [names.POOL_ADMINS]},
    {"user": "ann"},
    {"groups": ["platform"]},
]


def running_with(cpu, *conditions):
    statuses = [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]
    return {"containerStatuses": statuses, "conditions": list(conditions)}


INFEASIBLE = running_with("1", {"type": "PodResizePending", "status": "True", "reason": "Infeasible"})
