"""One real control plane for each pytest worker. `sandbox/cluster.py` has what a test can do with it."""

import pytest

from sandbox.cluster import Cluster
from sandbox.control_plane import ControlPlane
from sandbox.kubelet import Kubelet
from sandbox.product import Podplacer

LOG_TAIL = 6000


@pytest.fixture(scope="session")
def shared_cluster():
    with ControlPlane(qps=500) as plane, Kubelet(plane.api) as kubelet, Podplacer(plane) as podplacer:
        yield Cluster(podplacer, kubelet)


@pytest.fixture
def cluster(shared_cluster, request):
    """A server, a leading controller unless the test is marked `no_controller`, a namespace and no nodes."""
    request.node.log_starts = {daemon: len(daemon.log()) for daemon in shared_cluster.podplacer.daemons}
    shared_cluster.begin(with_controller=not request.node.get_closest_marker("no_controller"))
    yield shared_cluster
    shared_cluster.end()


@pytest.fixture
def api(cluster):
    return cluster.api


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    holders = [getattr(value, "podplacer", value) for value in getattr(item, "funcargs", {}).values()]
    for podplacer in {each for each in holders if report.failed and isinstance(each, Podplacer)}:
        for daemon in podplacer.daemons:
            if log := daemon.log()[getattr(item, "log_starts", {}).get(daemon, 0) :]:
                report.sections.append((daemon.log_file.name, log[-LOG_TAIL:]))
    return report
