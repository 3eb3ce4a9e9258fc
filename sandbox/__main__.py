"""`make sandbox`: a cluster to play in, until it is interrupted."""

import contextlib
import signal
import sys
import sysconfig
import threading

from sandbox import objects
from sandbox.control_plane import POOL_ADMIN, ControlPlane
from sandbox.errors import SandboxError
from sandbox.kubelet import Kubelet
from sandbox.product import Podplacer
from sandbox.tools import kubernetes_version, tool

GREETING = """
The sandbox is ready: three local nodes with room for 4 pods each, a hybrid node and a virtual one.
In another terminal:

  export KUBECONFIG={kubeconfig}
  export PATH={kubectl}:{podplacer}:$PATH

  kubectl create deployment web --image=nginx --replicas=0
  kubectl set resources deployment web --requests=cpu=250m
  kubectl label deployment web virtual-kubelet.io/burst-to-cci=localPrefer
  kubectl scale deployment web --replicas=15
  kubectl get pods -o wide -L podplacer.io/tier    # 12 local, 3 burst
  kubectl taint node hybrid-1 nodepool-type-       # denied
  podplacer doctor

No container runs here, so a Running pod shows 0/1 under READY.
A pool admin's kubeconfig is {pool_admin}.
The logs are in {folder}. Ctrl-C stops the sandbox and deletes it."""


def run() -> None:
    print(f"Starting Kubernetes {kubernetes_version()}. The first run downloads it.", file=sys.stderr)
    with ControlPlane() as plane, Kubelet(plane.api), Podplacer(plane) as podplacer:
        for node in (*objects.local_nodes(holds=4), objects.hybrid_node(), objects.virtual_node()):
            plane.api.create(node)
        controller = podplacer.controller().launch()
        podplacer.wait_until_called(podplacer.server().start())
        controller.wait_ready()
        greeting = GREETING.format(
            kubeconfig=plane.kubeconfig(),
            pool_admin=plane.kubeconfig(POOL_ADMIN),
            kubectl=tool("kubectl").parent,
            podplacer=sysconfig.get_path("scripts"),
            folder=plane.folder,
        )
        print(greeting, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            run()
    except SandboxError as error:
        sys.exit(f"error: {error}")
