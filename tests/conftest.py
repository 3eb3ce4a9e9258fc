import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=100,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

# Set before any fixture runs, so that no test and no child of one can reach the developer's cluster.
os.environ["KUBECONFIG"] = str(Path(__file__).with_name("no-such-kubeconfig"))
for name in list(os.environ):
    if name.startswith(("KUBERNETES_", "HELM_KUBE")):
        del os.environ[name]
# The control plane's collector otherwise takes a good part of the processor.
os.environ.setdefault("GOGC", "400")


@pytest.fixture(scope="session")
def samples():
    folder = Path(__file__).parents[2] / "shared" / "samples"
    if not folder.is_dir():
        pytest.skip("the third-party samples are not beside this checkout")
    return folder
