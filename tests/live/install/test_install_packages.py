"""The package as a user gets it: in an environment of its own, with no checkout in sight."""

import shutil
import subprocess
import sys
import venv

import pytest

from sandbox.chart import ROOT
from sandbox.control_plane import ControlPlane
from sandbox.objects import local_nodes, pod, virtual_node, wait_for_spread
from sandbox.product import Podplacer


def from_a_wheel(source):
    """`build` makes the wheel out of the sdist, so this tries both."""
    subprocess.run([sys.executable, "-m", "build", "--outdir", source.with_name("dist"), source], check=True)
    return next(source.with_name("dist").glob("*.whl"))


def from_git(source):
    identity = "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"
    for step in (["init"], ["add", "."], ["commit", "--message=test"]):
        subprocess.run(["git", *identity, *step], cwd=source, check=True, capture_output=True)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("packaged", [from_a_wheel, from_git])
@pytest.mark.slow
def test_an_installed_package_registers_serves_and_places_a_pod(packaged, tmp_path, monkeypatch):
    source, programs = tmp_path / "source", tmp_path / "venv" / "bin"
    litter = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist")
    shutil.copytree(ROOT, source, symlinks=True, ignore=litter)
    venv.create(programs.parent, symlinks=True)
    pip = sys.executable, "-m", "pip", "--python", programs / "python"
    subprocess.run([*pip, "install", "--quiet", "--no-compile", packaged(source)], check=True)
    shutil.rmtree(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)

    with (
        ControlPlane(controller_manager=False) as plane,
        Podplacer(plane, program=[str(programs / "podplacer")]) as podplacer,
    ):
        for node in (*local_nodes(1), virtual_node()):
            plane.api.create(node)
        podplacer.wait_until_called(podplacer.server().start())
        plane.api.create(pod(labels={"virtual-kubelet.io/burst-to-cci": "enforce"}))
        wait_for_spread(plane.api, {"virtual": 1})
    assert subprocess.check_output([programs / "kubectl-podplacer", "--version"]).startswith(b"podplacer ")
    assert subprocess.run([programs / "python", "-c", "import sandbox"], capture_output=True).returncode
