"""Unmodified TorchRec, on two ranks."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[1] / "examples/row_wise.py"


def torchrun(script):
    """Runs a script on two ranks that talk over loopback, and returns what it printed."""
    pytest.importorskip("torchrec")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--master-addr=127.0.0.1", f"--master-port={port}", str(script)]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    process = subprocess.run(command, capture_output=True, text=True, timeout=600, env=environment)
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_row_wise_losses_are_identical():
    printed = torchrun(EXAMPLE)
    for model in ("pooled", "weighted", "sequence", "variable batch", "uneven shards"):
        assert f"{model}: identical losses" in printed
