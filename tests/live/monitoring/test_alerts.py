"""The shipped alert rules, in a real Prometheus that scrapes the real server."""

import pytest

from sandbox.waiting import wait_until
from tests.live.support.prometheus import Prometheus, server_job
from webhook.model import names

pytestmark = pytest.mark.no_controller

WATCHED = "PodplacerServerDown|PodplacerWebhooksMissing"


def firing(prometheus):
    found = prometheus.query(f'ALERTS{{alertstate="firing", alertname=~"{WATCHED}"}}')
    return {each.labels["alertname"] for each in found}


def test_an_unready_server_and_a_missing_configuration_each_raise_their_alert(cluster, api, tmp_path):
    with Prometheus(tmp_path, server_job(cluster.podplacer)) as prometheus:
        wait_until(lambda: prometheus.query("up == 1") and not firing(prometheus))

        cluster.cleanup.callback(cluster.podplacer.register)
        api.delete("MutatingWebhookConfiguration", names.MUTATING_CONFIGURATION)
        wait_until(lambda: firing(prometheus) == {"PodplacerWebhooksMissing"})
        cluster.server.wait_for(lambda: "has no MutatingWebhookConfiguration" in cluster.server.log())

        cluster.server.kill()
        unready = cluster.podplacer.server()
        unready.env["KUBECONFIG"] = str(cluster.plane.kubeconfig(f"{api.namespace}/default"))
        unready.launch()
        scraped_and_firing = 'ALERTS{alertname="PodplacerServerDown"} and on () podplacer_ready == 0'
        wait_until(lambda: prometheus.query(scraped_and_firing))
        assert unready.get("/readyz").status == 503
