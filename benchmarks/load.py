"""Reviews over TLS on loopback, from wrk."""

import statistics
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import urllib3

from benchmarks.harness import Effort, check, interleaved
from sandbox.tools import tool

CONNECTIONS = 16
# In one round. The machine's speed drifts within longer turns, and shorter ones flatter the faster server.
_TURNS, _SECONDS = 5, 2
_SCRIPT = Path(__file__).with_suffix(".lua")


@dataclass(frozen=True)
class Endpoint:
    url: str
    cert_dir: Path

    def ask(self, review: bytes) -> bytes:
        with urllib3.PoolManager(ca_certs=str(self.cert_dir / "ca.crt"), retries=False, timeout=10) as pool:
            response = pool.request("POST", self.url, review, headers={"Content-Type": "application/json"})
        check(response.status == 200, f"{self.url} answered {response.status}")
        return response.data


def reviews_a_second(
    endpoints: Mapping[str, Endpoint], review: bytes, effort: Effort
) -> dict[str, list[float]]:
    """Every answer under load must equal the endpoint's first."""
    runs = {name: partial(_rate, each.url, review, each.ask(review)) for name, each in endpoints.items()}
    interleaved(runs, 1)  # to warm up
    rounds = [interleaved(runs, effort.size(_TURNS)) for _ in range(effort.repeats)]
    return {name: [statistics.fmean(turns[name]) for turns in rounds] for name in runs}


def _rate(url: str, review: bytes, expected: bytes) -> float:
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "review"), Path(folder, "expected")
        files[0].write_bytes(review)
        files[1].write_bytes(expected)
        flags = ["-t1", f"-c{CONNECTIONS}", f"-d{_SECONDS}s", "--timeout=10s", f"-s{_SCRIPT}"]
        output = subprocess.check_output([tool("wrk"), *flags, url, "--", *files], timeout=_SECONDS + 60)
    requests, microseconds, failed = map(int, output.splitlines()[-1].split())
    check(requests and not failed, f"{failed} of {requests} answers from {url} were wrong or missing")
    return requests / microseconds * 1e6
