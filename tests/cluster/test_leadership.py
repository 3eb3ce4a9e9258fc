from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from webhook.cluster import leadership
from webhook.cluster.leadership import Leadership, Lease
from webhook.model.decode import convert


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0, monotonic=lambda: clock.now, time=lambda: clock.now)
    monkeypatch.setattr(leadership, "time", clock)
    return clock


def lease(renewed, holder="a"):
    spec = {"holderIdentity": holder, "renewTime": datetime.fromtimestamp(renewed, UTC).isoformat()}
    return convert({"spec": spec}, Lease)


def test_a_holder_counts_from_when_we_saw_it_renew_whatever_its_clock_says(clock):
    seen = Leadership()
    seen.put(lease(5))
    clock.now += 14
    assert not seen.is_vacant()
    seen.put(lease(5))
    clock.now += 2
    assert seen.is_vacant()
    seen.put(lease(6))
    assert not seen.is_vacant()


@pytest.mark.parametrize(
    "end",
    [lambda seen: seen.put(lease(1000, "")), lambda seen: seen.delete(lease(0)), lambda s: s.listed(set())],
)
def test_a_released_or_deleted_lease_is_vacant_at_once(clock, end):
    seen = Leadership()
    seen.put(lease(1000))
    end(seen)
    assert seen.is_vacant()


@pytest.mark.parametrize(("renewed", "vacant"), [(990, False), (980, True)])
def test_a_single_look_goes_by_the_time_in_the_lease(clock, renewed, vacant):
    seen = Leadership()
    seen.put(lease(renewed))
    seen.trust_the_holders_clock()
    assert seen.is_vacant() == vacant
