"""One review, from bytes to bytes in this process, as each thing that it depends on grows tenfold."""

import json
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import shop
from benchmarks.harness import Effort, Row, at_most, interleaved, ratios, versus
from webhook import admission
from webhook.admission.review import decode_review, encode_review
from webhook.files import load
from webhook.model.affinity import REQUIRED
from webhook.model.settings import Settings

_SMALL = {"policies": 1000, "nodes": 500, "terms": 20, "containers": 10}


def run(effort: Effort) -> Iterator[Row]:
    for what, full in _SMALL.items():
        size = max(2, effort.size(full))
        reviews = {"large": reviewer(**{what: 10 * size}), "small": reviewer(**{what: size})}
        for name, measure, unit in (("time", _microseconds, "us"), ("memory", _peak_kib, "KiB")):
            results = interleaved(
                {key: partial(measure, each) for key, each in reviews.items()}, effort.repeats
            )
            pair = results["large"], results["small"]
            work = f"A review's {name}, {10 * size:,} {what} against {size:,}"
            yield Row(work, ratios(*pair), at_most(12), detail=versus(*pair, unit))


def reviewer(policies: int = 1, nodes: int = 20, terms: int = 0, containers: int = 0) -> Callable[[], bytes]:
    (own, pod), settings = shop.manifests(), Settings()
    pod["spec"]["containers"] += [shop.container(f"extra-{n}", 9000 + n, 3) for n in range(containers)]
    if terms:
        racks = [
            {"matchExpressions": [{"key": "rack", "operator": "NotIn", "values": [f"r{n}"]}]}
            for n in range(terms)
        ]
        pod["spec"]["affinity"] = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": racks}}}
    with tempfile.TemporaryDirectory() as folder:
        items = [*own, *shop.other_profiles(policies - 1), *shop.nodes(nodes)]
        file = Path(folder, "objects.json")
        file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        view = load([str(file)], settings)
    body = shop.review(pod)

    def review() -> bytes:
        request = decode_review(body)
        return encode_review(request, admission.mutate(request, view, settings))

    shop.placed(pod, review())
    return review


def _microseconds(review: Callable[[], bytes], times: int = 200) -> float:
    started = time.process_time()
    for _ in range(times):
        review()
    return (time.process_time() - started) / times * 1e6


def _peak_kib(review: Callable[[], bytes]) -> float:
    tracemalloc.start()
    try:
        review()
        return tracemalloc.get_traced_memory()[1] / 1024
    finally:
        tracemalloc.stop()
