"""The client, the watch and the view, on an API server of their own that nothing else writes to."""

import itertools
import queue
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from prometheus_client.parser import text_string_to_metric_families

from sandbox import objects
from sandbox.control_plane import ADMIN, ControlPlane
from sandbox.waiting import wait_until
from webhook.cluster import client as client_module
from webhook.cluster import watch as watch_module
from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError, UnreachableError
from webhook.cluster.view import ClusterView
from webhook.cluster.watch import Watch
from webhook.model import names
from webhook.model.base import NO_METADATA, Object, OwnerReference
from webhook.model.plan import Key
from webhook.model.resource import PODS, Resource
from webhook.model.settings import Settings

MAPS = Resource("v1", "ConfigMap", "configmaps")
NUMBERS = itertools.count()
PROFILE = {"objectLabels": {"matchLabels": {"app": "web"}}, "strategy": "enforce"}


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(scheduler=False, controller_manager=False) as plane:
        yield plane


@pytest.fixture
def api(plane):
    api = plane.api.within(f"test-{next(NUMBERS)}")
    api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": api.namespace}})
    api.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}})
    return api


@pytest.fixture
def connect(plane, monkeypatch):
    def connect(user=ADMIN):
        monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig(user)))
        return Client.connect()

    return connect


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture
def running(request):
    def start(watch_or_view):
        request.addfinalizer(watch_or_view.stop)
        return watch_or_view.start()

    return start


class Mirror:
    def __init__(self):
        self.items, self.lists = {}, 0
        self.open, self.held = threading.Event(), threading.Event()
        self.open.set()

    def put(self, item):
        if not self.open.is_set():
            self.held.set()
            self.open.wait()
        self.items[item.metadata.name] = item

    def delete(self, item):
        del self.items[item.metadata.name]

    def listed(self, uids):
        self.items = {name: item for name, item in self.items.items() if item.metadata.uid in uids}
        self.lists += 1

    def reaches(self, *expected):
        wait_until(lambda: set(self.items) == set(expected), f"the mirror to hold {expected}")


class Changes(list):
    def node_changed(self, name):
        self.append(("node", name))

    def namespace_changed(self, name):
        self.append(("namespace", name))

    def catalog_changed(self, key, manifest, status_only):
        self.append((key, "gone" if manifest is None else "status" if status_only else "spec"))


def config_map(name, namespace=None, **data):
    metadata = {"name": name, "labels": {"name": name}} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def install(api, group, kind, *versions):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": f"{kind.lower()}s"},
        "versions": [
            {"name": each, "served": True, "storage": each == versions[0], "schema": schema}
            for each in versions
        ],
    }
    name = f"{kind.lower()}s.{group}"
    api.apply(objects.custom("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec))
    wait_until(lambda: {"type": "Established", "status": "True"} in conditions(api, name))
    return name


def conditions(api, crd):
    found = api.get("CustomResourceDefinition", crd)["status"].get("conditions") or []
    return [{"type": each["type"], "status": each["status"]} for each in found]


def reference_to(owner, **changes):
    fields = {"api_version": owner["apiVersion"], "kind": owner["kind"]}
    return OwnerReference(**fields | {key: owner["metadata"][key] for key in ("name", "uid")} | changes)


def requests(api, resource, verb):
    families = text_string_to_metric_families(api.request("GET", "/metrics", None)["text"])
    samples = next(each for each in families if each.name == "apiserver_request").samples
    return sum(
        each.value for each in samples if (each.labels["resource"], each.labels["verb"]) == (resource, verb)
    )


def test_each_verb_reaches_its_object(api, client):
    namespace = api.namespace
    first = client.create(MAPS, config_map("a", namespace, created="1"))
    client.replace(MAPS, first | {"data": {"replaced": "1"}})
    client.json_patch(MAPS, "a", namespace, [{"op": "add", "path": "/data/json", "value": "1"}])
    client.merge_patch(MAPS, "a", namespace, {"data": {"merged": "1"}})
    client.apply(MAPS, config_map("a", namespace, applied="1"))
    assert set(api.get("ConfigMap", "a")["data"]) == {"replaced", "json", "merged", "applied"}
    assert "data" not in client.get(MAPS, "a", namespace, metadata_only=True)
    assert client.get(MAPS, "b", namespace) is None


@pytest.mark.parametrize("stale", [{"uid": "another"}, {"resource_version": "1"}])
def test_a_delete_or_an_eviction_honours_its_preconditions(api, client, stale):
    api.create(objects.pod("a"))
    version = api.create(objects.pod("b"))["metadata"]["resourceVersion"]
    with pytest.raises(ApiError, match="409"):
        client.delete(PODS, "a", api.namespace, **stale)
    with pytest.raises(ApiError, match="409"):
        client.evict("b", api.namespace, **{"resource_version": version} | stale)
    client.evict("b", api.namespace)
    assert [client.delete(PODS, "a", api.namespace) for _ in range(2)] == [True, False]
    assert api.list("Pod") == []


def test_a_list_follows_its_pages_and_selectors(api, client, monkeypatch):
    monkeypatch.setattr(client_module, "PAGE_SIZE", 2)
    for name in "abcde":
        api.create(config_map(name))
    assert len(list(client.pages(MAPS, api.namespace))) == 3
    found = client.list(MAPS, api.namespace, labels="name!=a", fields="metadata.name!=b")
    assert [each["metadata"]["name"] for each in found] == list("cde")


def test_a_closed_watch_resumes_without_listing_again(api, client, running, monkeypatch):
    monkeypatch.setattr(watch_module, "_WATCH_SECONDS", (1, 1))
    api.create(config_map("a"))
    mirror, before = Mirror(), requests(api, "configmaps", "WATCH")
    watch = running(Watch(client, MAPS, Object, mirror, namespace=api.namespace, metadata_only=True))
    assert watch.synced.wait(30)
    assert set(mirror.items) == {"a"}
    wait_until(lambda: requests(api, "configmaps", "WATCH") >= before + 2)
    api.create(config_map("b"))
    api.delete("ConfigMap", "a")
    mirror.reaches("b")
    assert mirror.lists == 1


def test_stop_ends_the_thread_in_the_middle_of_a_watch(api, client):
    before, mirror = set(threading.enumerate()), Mirror()
    watch = Watch(client, MAPS, Object, mirror, namespace=api.namespace).start()
    (thread,) = set(threading.enumerate()) - before
    assert watch.synced.wait(30)
    api.create(config_map("a"))
    mirror.reaches("a")
    watch.stop()
    thread.join(20)
    assert not thread.is_alive()


def test_an_object_that_does_not_decode_is_skipped_and_its_deletion_still_counts(
    api, client, running, caplog
):
    class Picky(Object, frozen=True):
        data: dict[str, int] = {}

    api.create(config_map("bad", key="text"))
    api.create(config_map("spoilt"))
    mirror = Mirror()
    running(Watch(client, MAPS, Picky, mirror, namespace=api.namespace))
    mirror.reaches("spoilt")
    api.patch("ConfigMap", "spoilt", {"data": {"key": "text"}})
    api.delete("ConfigMap", "spoilt")
    api.create(config_map("good"))
    mirror.reaches("good")
    assert [each.object.partition("/")[2] for each in caplog.records] == ["bad", "spoilt"]


def test_one_deeply_nested_object_does_not_block_its_kind(api, client, running):
    install(api, "deep.example.com", "Nest", "v1")
    nests, mirror = Resource("deep.example.com/v1", "Nest", "nests"), Mirror()
    watch = Watch(client, nests, Object, mirror)
    spec = {}
    for _ in range(3000):
        spec = {"a": [spec]}
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(11_000)  # Only the test's own client needs this, to send the object.
    try:
        api.create(objects.custom(nests.api_version, "Nest", "deep", spec))
    finally:
        sys.setrecursionlimit(limit)
    api.create(objects.custom(nests.api_version, "Nest", "plain", {}))
    assert running(watch).synced.wait(30)
    assert "plain" in mirror.items


def test_a_kind_is_empty_until_it_is_installed_and_again_once_it_is_removed(api, client, running):
    mirror, widgets = Mirror(), Resource("late.example.com/v2", "Widget", "widgets")
    assert running(Watch(client, widgets, Object, mirror, versions=("v2", "v1"))).synced.wait(30)
    crd = install(api, widgets.group, "Widget", "v1")
    api.create(objects.custom("late.example.com/v1", "Widget", "a", {}))
    mirror.reaches("a")
    api.delete("CustomResourceDefinition", crd)
    mirror.reaches()


def test_a_kind_that_we_may_not_read_is_never_taken_for_empty(api, connect, running):
    watch = running(Watch(connect(f"{api.namespace}/default"), MAPS, Object, Mirror()))
    wait_until(lambda: watch.failing)
    assert not watch.synced.is_set()


def test_the_view_changes_only_where_dispatch_runs_it_and_tells_its_listener(api, client, running):
    install(api, "scheduling.cci.io", "ScheduleProfile", "v2")
    work, changes = queue.SimpleQueue(), Changes()
    view = running(ClusterView(client, Settings(), dispatch=work.put, listener=changes, fetch=False))
    key = Key("ScheduleProfile", api.namespace, "web")

    def run_until(change):
        changes.clear()
        while change not in changes:
            work.get(timeout=30)()

    assert view.wait_synced(30)
    assert view.namespace(api.namespace) is None
    run_until(("namespace", api.namespace))
    assert view.namespace(api.namespace).name == api.namespace

    api.create(objects.node("watched"))
    run_until(("node", "watched"))
    assert view.node("watched").status.allocatable["cpu"] == "8"
    api.delete("Node", "watched")
    run_until(("node", "watched"))
    assert view.node("watched") is None

    api.create(objects.custom("scheduling.cci.io/v2", "ScheduleProfile", "web", PROFILE))
    run_until((key, "spec"))
    compiled = view.catalog.policy(key)
    api.patch("ScheduleProfile", "web", {"status": {"seen": True}})
    run_until((key, "status"))
    assert view.catalog.policy(key) is compiled is not None
    api.patch("ScheduleProfile", "web", {"metadata": {"annotations": {names.WAIT_FOR: "soon"}}})
    run_until((key, "spec"))
    assert (view.catalog.policy(key), key in view.catalog.invalid) == (None, True)
    api.delete("ScheduleProfile", "web")
    run_until((key, "gone"))
    assert key not in view.catalog.invalid


def test_a_burst_that_misses_the_cache_costs_one_get(api, client):
    view = ClusterView.snapshot(client, Settings())
    reference = reference_to(api.create(objects.deployment(labels={names.POOL_LABEL: "gpu"})))
    before = requests(api, "deployments", "GET")
    with ThreadPoolExecutor(16) as pool:
        found = list(pool.map(lambda _: view.owner(api.namespace, reference, NO_METADATA), range(64)))
    assert [each.labels for each in found] == [{names.POOL_LABEL: "gpu"}] * 64
    assert wait_until(lambda: requests(api, "deployments", "GET") - before) == 1


def test_an_owner_that_was_made_again_is_not_taken_for_the_cached_one(api, client):
    old = api.create(objects.deployment(labels={names.POOL_LABEL: "old"}))
    view = ClusterView.snapshot(client, Settings())
    api.delete("Deployment", "web")
    new = api.create(objects.deployment(labels={names.POOL_LABEL: "new"}))
    assert view.owner(api.namespace, reference_to(new), NO_METADATA).labels == {names.POOL_LABEL: "new"}
    assert view.owner(api.namespace, reference_to(old, uid="neither"), NO_METADATA) is None


def test_any_other_owner_is_found_through_discovery_unless_we_may_not_read_it(api, connect):
    reference = reference_to(api.create(config_map("owner")))
    admin, stranger = (ClusterView(connect(user), Settings()) for user in (ADMIN, f"{api.namespace}/default"))
    assert admin.owner(api.namespace, reference, NO_METADATA).name == "owner"
    assert stranger.owner(api.namespace, reference, NO_METADATA) is None


@pytest.mark.parametrize(
    "change",
    [
        {"name": "../configmaps/owner"},
        {"name": "owner?watch=1"},
        {"name": "owner\0"},
        {"name": "é" * 200},
        {"name": "a" * 100_000},
        {"name": ""},
        {"api_version": "v1/namespaces"},
        {"api_version": "../version"},
        {"api_version": "a/b/c"},
        {"api_version": "nobody.example.com/v1"},
        {"kind": "Binding"},
        {"kind": "Nothing"},
    ],
    ids=lambda change: ascii(change)[:40],
)
def test_a_reference_that_names_nothing_ends_the_chain(api, client, change):
    reference = reference_to(api.create(config_map("owner")), **change)
    assert ClusterView(client, Settings()).owner(api.namespace, reference, NO_METADATA) is None


def test_new_nodes_and_namespaces_are_fetched_and_a_fresh_namespace_always_is(api, client):
    view = ClusterView.snapshot(client, Settings())
    api.create(objects.node("late"))
    api.patch("Namespace", api.namespace, {"metadata": {"labels": {"a": "b"}}})
    assert (view.nodes.get("late"), view.node("late").metadata.name) == (None, "late")
    assert "a" not in view.namespace(api.namespace).labels
    assert "a" in view.namespace(api.namespace, fresh=True).labels


def test_the_view_knows_whether_a_controller_holds_the_lease(api, client, running):
    assert not ClusterView(client, Settings()).lacks_controller()
    view = running(ClusterView(client, Settings()))
    wait_until(view.lacks_controller)
    api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": names.NAMESPACE}})
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": "a", "leaseDurationSeconds": 600, "renewTime": now}
    system = api.within(names.NAMESPACE)
    system.create(objects.custom("coordination.k8s.io/v1", "Lease", names.LEASE, spec))
    wait_until(lambda: not view.lacks_controller())
    assert not ClusterView.snapshot(client, Settings()).lacks_controller()
    system.delete("Lease", names.LEASE)
    wait_until(view.lacks_controller)


def test_an_outage_is_an_error_and_the_list_after_it_finds_what_was_deleted(plane, api, client, running):
    reference, mirror = reference_to(api.create(config_map("doomed"))), Mirror()
    assert running(Watch(client, MAPS, Object, mirror, namespace=api.namespace)).synced.wait(30)
    mirror.open.clear()
    api.create(config_map("kept"))
    assert mirror.held.wait(30)
    api.create(objects.pod())  # so that the version in the watch's hands is not the last

    plane.processes["kube-apiserver"].kill()
    with pytest.raises(UnreachableError):
        ClusterView(client, Settings()).owner(api.namespace, reference, NO_METADATA)
    plane.restart_api_server()
    api.delete("ConfigMap", "doomed")
    plane.compact_etcd()
    mirror.open.set()
    mirror.reaches("kept")
    assert mirror.lists == 2
