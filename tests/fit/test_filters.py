import pytest

from sandbox import objects
from tests.fit.builders import DB, WEB, apart, expression, listens, near, pod
from webhook.cluster.trim import trimmed
from webhook.fit import Objection, Snapshot, summarize
from webhook.fit.resources import requests
from webhook.model.affinity import REQUIRED
from webhook.model.decode import convert
from webhook.model.node import Node
from webhook.model.quantity import thousandths

EVEN = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **WEB}


def asks(cpu, name="app", **more):
    return {"name": name, "resources": {"requests": {"cpu": cpu}}, **more}


def on_nodes(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}


def refusal(candidate, *residents, **node_spec):
    """What node a says, where `residents` are. Node b is empty, in another zone."""
    snapshot = Snapshot(lambda name: {"name": name})
    for name in "ab":
        node = objects.node(name, holds=4, labels={"zone": name, "cores": "8"})
        snapshot.put_node(convert(node | {"spec": node_spec}, Node))
    for resident in residents:
        snapshot.add_pod(resident, "a")
    return str(snapshot.objection(candidate, "a") or "")


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        *[("250m", 250), (2, 2000), (0.1, 100), (".5", 500), ("+1.", 1000), ("1n", 1), ("1500u", 2)],
        *[("1k", 10**6), ("1Ki", 1024000), ("1.5Gi", 1500 * 2**30), ("1e3", 10**6), ("1E", 10**21)],
        *[(bad, None) for bad in ("", "1K", "1GB", "1 Gi", "-1", "1e99999", "9" * 5000, float("nan"))],
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_quantity_is_read_in_thousandths_and_rounded_up(text, amount):
    assert thousandths(text) == amount


RESIZING = {"name": "app", "allocatedResources": {"cpu": "2"}, "resources": {"requests": {"cpu": "1"}}}
INFEASIBLE = {"type": "PodResizePending", "reason": "Infeasible"}
WHOLE_POD_RESIZING = {"allocatedResources": {"cpu": "4"}, "resources": {"requests": {"cpu": "3"}}}
SIDECAR = asks("1", "side", restartPolicy="Always")


@pytest.mark.parametrize(
    ("spec", "millicores"),
    [
        ({"containers": [asks("1"), asks("500m")]}, 1500),
        ({"containers": [{"resources": {"limits": {"cpu": "2"}}}]}, 2000),
        ({"containers": [{"resources": {"limits": {"cpu": "2"}, "requests": {"cpu": "0"}}}]}, 0),
        ({"initContainers": [asks("2"), asks("1")]}, 2000),
        ({"initContainers": [SIDECAR]}, 1250),
        ({"initContainers": [SIDECAR, asks("2")]}, 3000),
        ({"initContainers": [asks("2"), SIDECAR]}, 2000),
        ({"overhead": {"cpu": "100m"}}, 350),
        ({"resources": {"requests": {"cpu": "3"}}, "overhead": {"cpu": "100m"}}, 3100),
        ({"resources": {"limits": {"cpu": "3"}}}, 250),
        ({"resources": {"limits": {"cpu": "3"}}, "containers": [{}]}, 3000),
        ({"status": {"containerStatuses": [RESIZING]}}, 2000),
        ({"cpu": "5", "status": {"containerStatuses": [RESIZING]}}, 5000),
        ({"cpu": "5", "status": {"containerStatuses": [RESIZING], "conditions": [INFEASIBLE]}}, 2000),
        ({"cpu": "a lot"}, 0),
    ],
)
def test_a_pod_asks_for_what_the_scheduler_would_charge(spec, millicores):
    assert requests(pod(**spec)).get("cpu", 0) == millicores


@pytest.mark.parametrize(
    ("asked", "status", "millicores"),
    [
        ("1", WHOLE_POD_RESIZING, 4000),
        ("1", WHOLE_POD_RESIZING | {"allocatedResources": {"cpu": "1"}}, 3000),
        ("5", WHOLE_POD_RESIZING, 5000),
        ("5", WHOLE_POD_RESIZING | {"conditions": [INFEASIBLE]}, 4000),
        ("5", WHOLE_POD_RESIZING | {"conditions": [INFEASIBLE | {"reason": "Deferred"}]}, 5000),
        ("1", {"allocatedResources": {"cpu": "4"}}, 1000),
        ("5", {"conditions": [INFEASIBLE]}, 5000),
    ],
)
def test_a_pod_level_resize_holds_the_largest_amount_also_once_trimmed(asked, status, millicores):
    resized = pod(resources={"requests": {"cpu": asked}}, status=status)
    assert requests(resized)["cpu"] == requests(trimmed(resized))["cpu"] == millicores


def test_a_pod_level_status_does_not_replace_what_only_the_containers_ask_for():
    resized = pod(cpu="5", resources={"requests": {"memory": "1Gi"}}, status=WHOLE_POD_RESIZING)
    assert requests(resized)["cpu"] == 5000


@pytest.mark.parametrize(
    ("spec", "text"),
    [
        ({"cpu": "1"}, ""),
        ({"cpu": "1001m"}, "not enough cpu"),
        ({"containers": [{"resources": {"limits": {"a.io/gpu": 1, "cpu": 2}}}]}, "not enough a.io/gpu, cpu"),
        ({"nodeSelector": {"zone": "b"}}, "does not match zone=b"),
        ({"affinity": on_nodes(expression("cores", "Gt", "4"))}, ""),
        ({"affinity": on_nodes(expression("cores", "Lt", "x"))}, "does not match cores Lt (x)"),
        ({"affinity": on_nodes(expression("disk", "NotIn", "hdd"))}, ""),
        ({"affinity": on_nodes({}, expression("zone", "Exists"))}, ""),
        ({"affinity": on_nodes({})}, "does not match an empty node affinity"),
        (
            {
                "affinity": on_nodes(
                    {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["b"]}]}
                )
            },
            "does not match metadata.name=b",
        ),
    ],
)
def test_an_empty_node_names_what_it_lacks(spec, text):
    assert refusal(pod(**spec)) == text


def test_a_cordon_and_a_hard_taint_refuse_unless_tolerated():
    taints = [{"key": "soft", "effect": "PreferNoSchedule"}, {"key": "gpu", "effect": "NoExecute"}]
    assert refusal(pod(), unschedulable=True) == "cordoned"
    assert refusal(pod(), taints=taints) == "untolerated taint gpu:NoExecute"
    assert refusal(pod(tolerations=[{"operator": "Exists"}]), taints=taints, unschedulable=True) == ""


@pytest.mark.parametrize(
    ("candidate", "resident", "text"),
    [
        (pod(), pod("db", cpu="1"), "not enough cpu"),
        (pod(), pod("db", cpu="1", status={"phase": "Succeeded"}), ""),
        (pod(cpu="0"), pod("db", cpu="2"), ""),
        (pod(containers=listens()), pod("db", containers=listens(hostIP="::1")), "host port 80/TCP is taken"),
        (pod(containers=listens()), pod("db", containers=listens(protocol="UDP")), ""),
        (pod(containers=listens(hostIP="127.0.0.1")), pod("db", containers=listens(hostIP="::1")), ""),
        (pod(affinity=near(DB)), pod("db"), ""),
        (pod(affinity=near(DB)), pod("db", "other"), "no pod with app=db in the same zone"),
        (pod(affinity=near(DB | {"namespaceSelector": {"matchLabels": {"name": "x"}}})), pod("db", "x"), ""),
        (pod(affinity=near(WEB)), pod("db"), ""),
        (pod(affinity=near(DB, WEB)), pod("db"), "no pod with app=db and with app=web in the same zone"),
        (pod(affinity=apart(DB)), pod("db"), "a pod with app=db is in the same zone"),
        (pod(affinity=apart(DB | {"topologyKey": "rack"})), pod("db"), ""),
        (pod(), pod("db", affinity=apart(WEB)), "a pod in the same zone keeps away pods with app=web"),
        (pod(topologySpreadConstraints=[EVEN]), pod(), "would exceed maxSkew over zone"),
        (pod(topologySpreadConstraints=[EVEN], nodeSelector={"zone": "a"}), pod(), ""),
        (
            pod(topologySpreadConstraints=[EVEN | {"minDomains": 2}], nodeSelector={"zone": "a"}),
            pod(),
            "would exceed maxSkew over zone",
        ),
    ],
)
def test_a_node_names_the_pod_that_is_in_the_way_or_missing(candidate, resident, text):
    assert refusal(candidate, resident) == text


def test_a_node_holds_no_more_pods_than_it_allows():
    assert refusal(pod(), *(pod(str(number), cpu="0") for number in range(110))) == "not enough pod slots"


def test_equal_objections_are_grouped_with_the_commonest_first():
    cordon, cpu = Objection("cordon", "cordoned"), Objection("resources", "not enough cpu")
    assert summarize([cordon, cpu, cpu]) == ["2 nodes: not enough cpu", "1 node: cordoned"]
