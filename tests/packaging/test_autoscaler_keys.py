"""An autoscaler drops a NodeClaim, with every pod on it, for one key that its platform restricts."""

import re

from sandbox.chart import objects_in, render

RESTRICTED = re.compile(
    r"agentpool|accelerator"
    r"|(.+\.)?(eks\.amazonaws\.com|kubernetes\.azure\.com|k8s\.aws|k8s\.io)/.+"
    r"|(?!node\.)(.+\.)?kubernetes\.io/.+"
    r"|karpenter\.sh/(?!capacity-type$).+"
)


def test_our_pods_default_affinity_names_no_restricted_key():
    pods = [
        each["spec"]["template"] for each in objects_in(render({})) if each["kind"] in ("Deployment", "Job")
    ]
    keys = {key for pod in pods for key in re.findall(r"'key': '(.*?)'", str(pod["spec"]["affinity"]))}
    assert "karpenter.sh/capacity-type" in keys
    assert sorted(filter(RESTRICTED.fullmatch, keys)) == []
