"""Under a quota the server checks each new pod a second time, and reads a namespace only for a fence."""

import pytest

from sandbox.objects import pod
from sandbox.waiting import wait_until
from tests.live.support.actions import apply_quota
from tests.live.support.builders import HYBRID, mixed_nodes, quota
from tests.live.support.readers import is_marked, refusal
from tests.live.support.server_rights import freeze, revoke

pytestmark = pytest.mark.no_controller


def test_a_pod_under_a_quota_is_admitted_with_no_read_of_its_namespace(cluster, api):
    cluster.add_nodes(*mixed_nodes())
    apply_quota(cluster, quota(hard={"cpu": "1"}))
    revoke(cluster, "namespaces", "get")
    for spec in {}, {"tolerations": [{"key": "spot", "operator": "Exists"}]}, {"nodeName": "local-1"}:
        assert is_marked(api.create(pod(**spec), dry_run=True))
    assert "is in the pool burst" in refusal(api.create, pod(nodeName="virtual-1"))


@pytest.mark.parametrize("has_quota", [True, False])
def test_a_fence_holds_before_the_servers_cache_shows_it(cluster, api, has_quota):
    cluster.add_nodes(*mixed_nodes())
    if has_quota:
        apply_quota(cluster, quota(hard={"cpu": "1"}))
    freeze(cluster, "namespaces")
    api.patch("Namespace", api.namespace, {"metadata": {"labels": {HYBRID: "require"}}})
    assert "could run outside" in wait_until(lambda: refusal(api.create, pod(), dry_run=True))
    assert "is outside" in refusal(api.create, pod(nodeName="local-1"))
    assert is_marked(api.create(pod(nodeName="hybrid-1"))) == has_quota
    assert bool(cluster.server.metric("podplacer_reviews_total", path="/validate-fence")) == has_quota
