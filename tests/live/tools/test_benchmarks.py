"""The bursts share one cluster, so what one of them sets up can stop another."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_every_burst_ends_with_its_pods_where_they_belong(tmp_path):
    command = [sys.executable, "-m", "benchmarks", "--quick", f"--out={tmp_path}", "bursts"]
    result = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "three ordered pools" in (tmp_path / "results.md").read_text()
