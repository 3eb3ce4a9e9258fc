"""A real Prometheus that scrapes the sandbox."""

import json
import re
from typing import NamedTuple

import urllib3

from sandbox.chart import CHART
from sandbox.process import Process, free_port
from sandbox.tools import tool
from webhook.model import names


class Sample(NamedTuple):
    labels: dict
    value: float


def server_job(podplacer):
    return {
        "job_name": "server",
        "scheme": "https",
        "tls_config": {"ca_file": str(podplacer.cert_dir / "ca.crt")},
        "static_configs": [{"targets": [podplacer.address]}],
    }


def controller_job(controller):
    """As the ServiceMonitor has it: the target has a namespace of its own, and the series' wins."""
    target = {"targets": [controller.url.removeprefix("http://")], "labels": {"namespace": names.NAMESPACE}}
    return {"job_name": "controller", "honor_labels": True, "static_configs": [target]}


class Prometheus(Process):
    """Its rules are the shipped ones, without the minutes for which each must hold."""

    def __init__(self, folder, job):
        self.address = f"127.0.0.1:{free_port()}"
        rules = (CHART / "alerts.yaml").read_text()
        (folder / "rules.yaml").write_text(re.sub(r"for: \d+m", "for: 0s", rules))
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "200ms"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [job],
        }
        (folder / "config.yaml").write_text(json.dumps(config))
        flags = f"--config.file={folder / 'config.yaml'}", f"--storage.tsdb.path={folder / 'data'}"
        command = [tool("prometheus"), *flags, f"--web.listen-address={self.address}"]
        super().__init__(command, folder / "prometheus.log")

    def ready(self):
        return "Server is ready" in self.log()

    def get(self, path, fields=None):
        answer = urllib3.request("GET", f"http://{self.address}/api/v1/{path}", fields=fields).json()
        assert answer["status"] == "success", (fields, answer)
        return answer["data"]

    def query(self, expression):
        found = self.get("query", {"query": expression})["result"]
        return [Sample(each["metric"], float(each["value"][1])) for each in found]
