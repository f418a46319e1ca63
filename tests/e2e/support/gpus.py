"""What tests need in order to use CUDA: a stand-in driver, or the machine's own."""

import os
import shutil
import subprocess

import pytest


def stand_in_driver(sandbox):
    return {"LD_LIBRARY_PATH": f"{sandbox.root}/tests/stand-in"}


def real_driver(sandbox):
    """The caller's own paths lead to the driver, and to a Python that has PyTorch."""
    if not shutil.which("nvidia-smi") or subprocess.run(["nvidia-smi", "-L"]).returncode != 0:
        pytest.skip("there is no NVIDIA GPU")
    ours = f"{sandbox.root}/bin:{sandbox.root}/tests"
    return {
        "PATH": f"{ours}:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""),
    }
