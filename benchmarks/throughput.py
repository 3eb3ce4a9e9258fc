"""Reviews a second from one worker with a real cluster in its cache, beside kopf."""

from collections.abc import Iterator

from benchmarks import peers, shop
from benchmarks.harness import Effort, Row, at_least, ratios, versus
from benchmarks.load import Endpoint, reviews_a_second
from sandbox.control_plane import ControlPlane
from sandbox.product import Podplacer


def run(effort: Effort) -> Iterator[Row]:
    with ControlPlane(scheduler=False, controller_manager=False) as plane, Podplacer(plane) as podplacer:
        api = shop.open_namespace(plane.api, shop.NAMESPACE)
        for manifest in (*shop.nodes(), *shop.budget(), shop.shares(), shop.profile()):
            api.create(manifest)
        pod = shop.create_workload(api)
        podplacer.server().start()
        ours = Endpoint(f"{podplacer.url}/mutate", podplacer.cert_dir)
        answer = ours.ask(shop.review(pod))
        with peers.kopf(podplacer, pod, answer) as kopf:
            rates = reviews_a_second({"ours": ours, "kopf": kopf}, shop.review(pod), effort)
    pair = rates["ours"], rates["kopf"]
    yield Row("Reviews a second, against kopf", ratios(*pair), at_least(3), "x", versus(*pair, "/s"))
