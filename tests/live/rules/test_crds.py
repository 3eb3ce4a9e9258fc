import pytest

from sandbox import chart
from sandbox.api import ApiError
from sandbox.control_plane import ControlPlane
from sandbox.objects import custom
from sandbox.waiting import wait_until

OURS = "podplacer.io/v1alpha1"
READY = {"type": "Ready", "status": "True", "reason": "Valid", "lastTransitionTime": "2030-01-01T00:00:00Z"}
TERM = {"matchExpressions": [{"key": "disk", "operator": "Gt", "values": ["2"]}]}
POD_TERM = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"a": "b"}}, "matchLabelKeys": ["c"]}
FULL_POLICY = {
    "selector": {"matchLabels": {"app": "web"}, "matchExpressions": [{"key": "a", "operator": "Exists"}]},
    "tiers": [{"pool": "hybrid", "max": 0}, {"pool": "local", "waitFor": "1h30m"}, {"pool": "burst"}],
    "countPer": "Revision",
    "returnAfter": "1.5m",
    "zones": {"in": ["z1"]},
    "nodes": {"in": ["a"], "notIn": ["b"]},
    "workloads": [{"apart": {"app": "web"}, "weight": 50, "topologyKey": "zone"}],
    "nodeSelector": {"disk": "ssd"},
    "tolerations": [{"key": "a", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5}],
    "affinity": {
        "nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [TERM]},
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": TERM}],
        },
        "podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [POD_TERM]},
        "podAntiAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": POD_TERM}]
        },
    },
    "topologySpreadConstraints": [
        {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "minDomains": 2}
    ],
}
FULL_POOL = {
    "nodeSelector": {"a": "b"},
    "labels": {"team": "ml"},
    "taints": [{"key": "dedicated", "value": "gpu", "effect": "NoSchedule"}],
    "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
    "updateExistingNodes": True,
    "protect": True,
    "cannotRun": ["hostPath", "volumeClaims"],
}


@pytest.fixture(scope="module")
def plane():
    """The CRDs with no webhook, so that every refusal here is a schema's."""
    with ControlPlane(scheduler=False, controller_manager=False) as plane:
        for manifest in chart.shipped_crds():
            plane.api.create(manifest)
        plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
        yield plane


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("PlacementPolicy", FULL_POLICY),
        ("ClusterPlacementPolicy", {**FULL_POLICY, "namespaceSelector": {"matchLabels": {"a": "b"}}}),
        ("PlacementPool", FULL_POOL),
    ],
)
def test_every_field_of_our_kinds_is_stored(plane, kind, spec):
    assert plane.api.create(custom(OURS, kind, "full", spec), dry_run=True)["spec"] == spec


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"tiers": [{"pool": "local"}] * 17}, "at most 16"),
        ({"tiers": [{"max": 1}]}, "pool: Required"),
        ({"tiers": [{"pool": "local", "max": -1}]}, "greater than or equal to 0"),
        ({"tiers": [{"pool": "local", "waitFor": "2 minutes"}]}, "waitFor"),
        ({"returnAfter": "5"}, "returnAfter"),
        ({"countPer": "Pod"}, "Unsupported value"),
        ({"zones": {"in": ["z"] * 65}}, "at most 64"),
        ({"nodes": {"notIn": ["n"] * 65}}, "at most 64"),
        ({"workloads": [{"near": {"a": "b"}}] * 33}, "at most 32"),
        ({"workloads": [{"near": {"a": "b"}, "apart": {"a": "b"}}]}, "exactly one of near and apart"),
        ({"workloads": [{"weight": 1}]}, "exactly one of near and apart"),
        ({"workloads": [{"near": {"a": "b"}, "weight": 101}]}, "less than or equal to 100"),
    ],
)
def test_the_schema_refuses_a_bad_policy_even_in_an_outage(plane, spec, complaint):
    with pytest.raises(ApiError, match=complaint):
        plane.api.create(custom(OURS, "PlacementPolicy", "bad", spec), dry_run=True)


@pytest.mark.parametrize(
    ("name", "spec", "complaint"),
    [
        ("gpu", {"canRun": ["hostPath"]}, "only the pool named burst"),
        ("burst", {"canRun": ["volumeClaims"]}, "Unsupported value"),
        ("burst", {"canRun": ["hostPath"], "cannotRun": ["privileged", "hostPath"]}, "keep it in one"),
    ],
)
def test_the_schema_refuses_a_bad_can_run_even_in_an_outage(plane, name, spec, complaint):
    bad = custom(OURS, "PlacementPool", name, {"nodeSelector": {"a": "b"}} | spec)
    with pytest.raises(ApiError, match=complaint):
        plane.api.create(bad, dry_run=True)


def test_a_workload_rule_is_by_host_unless_it_says_otherwise(plane):
    policy = custom(OURS, "PlacementPolicy", "near", {"workloads": [{"near": {"app": "cache"}}]})
    assert (
        plane.api.create(policy, dry_run=True)["spec"]["workloads"][0]["topologyKey"]
        == "kubernetes.io/hostname"
    )


@pytest.mark.parametrize(
    ("api_version", "kind", "spec"),
    [
        (
            f"scheduling.cci.io/{version}",
            "ScheduleProfile",
            {
                "x": 1,
                "strategy": "other",
                "objectLabels": {"x": 1, "matchExpressions": [{"x": 1}]},
                "location": {"x": 1, "local": {"x": 1, "maxNum": -1}, "cci": {"x": 1}},
                "virtualNodes": [{"type": "a", "x": 1}],
            },
        )
        for version in ("v1", "v2")
    ]
    + [
        (
            "scheduling.alibabacloud.com/v1alpha1",
            "ResourcePolicy",
            {
                "x": 1,
                "units": [{"resource": "other", "maxResources": {"cpu": 1}}],
                "whenTryNextUnits": {"x": 1},
            },
        )
    ],
)
def test_a_vendors_unknown_fields_and_values_reach_the_webhook(plane, api_version, kind, spec):
    assert plane.api.create(custom(api_version, kind, "vendor", spec), dry_run=True)["spec"] == spec


def test_kubectl_get_shows_the_status(plane):
    status = {"conditions": [READY], "tiers": [{"name": "local", "used": 2, "max": 2}], "usage": "local 2/2"}
    plane.api.create(custom("scheduling.cci.io/v1", "ScheduleProfile", "web", {"strategy": "auto"}))
    plane.api.patch("ScheduleProfile", "web", {"status": {**status, "waiting": 7}}, subresource="status")
    table = wait_until(lambda: plane.kubectl("get", "sprof", check=False).stdout).splitlines()
    assert table[0].split() == ["NAME", "READY", "USAGE", "WAITING", "AGE"]
    assert table[1].split()[:5] == ["web", "True", "local", "2/2", "7"]
