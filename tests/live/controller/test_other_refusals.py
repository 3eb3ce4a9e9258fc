"""Another webhook may refuse a write of ours with any status, also one that would mean a conflict."""

import pytest

from sandbox.objects import deployment, pod, wait_for_spread
from tests.live.support.actions import add_pools
from tests.live.support.builders import member, policy
from tests.live.support.other_webhook import other_webhook
from tests.live.support.readers import wait_for_event

each_status = pytest.mark.parametrize("status", [404, 409])


@each_status
def test_a_refused_release_is_reported_and_tried_again(cluster, api, tmp_path, status):
    cluster.add_nodes(member("a"))
    cluster.apply_policy(policy({"pool": "local", "max": 1}))
    with other_webhook(api, tmp_path, lambda _: status, "UPDATE"):
        api.create(pod())
        assert "the other webhook says no" in wait_for_event(api, "WriteRefused")["message"]
    wait_for_spread(api, {"a": 1})


@each_status
def test_so_is_a_refused_deletion(cluster, api, tmp_path, status):
    cluster.add_nodes(member("b"))
    add_pools(cluster, "a", "b")
    cluster.apply_policy(policy({"pool": "a", "waitFor": "1s"}, "b"))
    with other_webhook(api, tmp_path, lambda _: status, "DELETE"):
        api.create(deployment())
        assert "cannot delete this pod" in wait_for_event(api, "WriteRefused")["message"]
    wait_for_spread(api, {"b": 1})
