"""Takes rights from the server for one test, to show what it reads, and what it does with a stale cache."""

from sandbox import chart
from sandbox.product import SERVER_USER
from sandbox.waiting import wait_until
from webhook.model import names


def revoke(cluster, plural, verb):
    """A watch that is open already stays open."""
    role = cluster.api.get("ClusterRole", names.SERVER_ACCOUNT)
    rule = next(each for each in role["rules"] if plural in each["resources"])
    others = [each for each in rule["resources"] if each != plural]
    role["rules"] += [rule | {"resources": others}] if others else []
    rule.update(resources=[plural], verbs=[each for each in rule["verbs"] if each != verb])
    cluster.api.replace(role)
    cluster.cleanup.callback(cluster.podplacer.grant, chart.objects_in(chart.INSTALL.read_text()))
    wish = "auth", "can-i", verb, f"{plural}.{rule['apiGroups'][0]}".rstrip(".")
    wait_until(lambda: cluster.plane.kubectl(*wish, user=SERVER_USER, check=False).returncode)


def freeze(cluster, plural):
    """Restarts the server, whose cache then shows no change to this kind. It can still get an object."""
    revoke(cluster, plural, "watch")
    cluster.restart_server()
    revoke(cluster, plural, "list")
