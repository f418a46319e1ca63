"""Unmodified NCCL, under PyTorch, between virtual hosts that share one GPU."""

import re
import shutil
import subprocess

import pytest
from gpus import real_driver
from harness import REPOSITORY

pytestmark = pytest.mark.gpu
GPUDIRECT = {"NCCL_NET_GDR_LEVEL": "SYS"}


@pytest.fixture(scope="module")
def start_job(sandbox):
    driver = real_driver(sandbox)
    if subprocess.run(["python3", "-c", "import torch"], check=False).returncode != 0:
        pytest.skip("python3 has no PyTorch")
    example = shutil.copytree(REPOSITORY / "examples/pytorch", sandbox.root / "pytorch")

    def start(fabric, ranks, environment, *arguments, options=()):
        settings = {**driver, "NCCL_DEBUG": "INFO", "NCCL_IB_HCA": "mlx5_0:1", **environment}
        hosts = ("--name", fabric.name, "--hosts", f"node[1-{ranks}]", *options)
        return sandbox.start(
            "verbena", "run", *hosts, "--", example / "launch", *arguments, env=settings
        )

    return start


def expect_trained(job, ranks):
    output = job.wait().stdout
    assert output.count("collectives are correct") == ranks
    errors = [float(error) for error in re.findall(r"weights are within (\S+)", output)]
    assert len(errors) == ranks and max(errors) < 1e-3
    return output


@pytest.mark.parametrize("layer", ["infiniband", "ethernet"])
def test_through_host_memory(start_fabric, start_job, layer):
    fabric = start_fabric("pair", "--link-layer", layer)
    output = expect_trained(start_job(fabric, 2, {"NCCL_NET_GDR_LEVEL": "LOC"}), 2)
    assert "NET/IB : Using [0]mlx5_0:1/" in output
    assert "via NET/IB/0" in output and "GDRDMA" not in output
    assert fabric.status()["usage"]["moved_bytes"]["gpu"] == 0
    assert fabric.counters("node1")["sent_bytes"] > 3 * 32_000_000


@pytest.mark.parametrize(
    ("ranks", "options", "environment"),
    [
        (4, (), {}),
        (2, (), {"NCCL_DMABUF_ENABLE": "0"}),
        (2, (), {"NCCL_CUMEM_ENABLE": "0"}),
        (2, ("--direct-verbs",), {}),
        (2, ("--sanitize",), {}),
    ],
    ids=["dmabuf", "peer-memory", "cudaMalloc", "direct-verbs", "sanitize"],
)
def test_with_gpudirect(start_fabric, start_job, ranks, options, environment):
    fabric = start_fabric(f"star:{ranks}", *options)
    output = expect_trained(start_job(fabric, ranks, GPUDIRECT | environment), ranks)
    assert "via NET/IB/0/GDRDMA" in output
    assert fabric.status()["usage"]["moved_bytes"]["gpu"] > ranks * 3 * 32_000_000


def test_switches_reduce_through_the_collnet_plugin(start_fabric, start_job):
    settings = {"NCCL_ALGO": "allreduce:collnetchain", "NCCL_DEBUG_SUBSYS": "INIT,NET"}
    job = start_job(start_fabric("star:4"), 4, settings, options=("--sharp",))
    reduced = re.findall(r"SHARP reduced (\d+) bytes", expect_trained(job, 4))
    assert sum(map(int, reduced)) > 4 * 32_000_000


def test_a_cut_link_fails_the_job(start_fabric, start_job, sandbox):
    fabric = start_fabric("pair")
    job = start_job(fabric, 2, GPUDIRECT | {"NCCL_IB_TIMEOUT": "14"}, "--steps", "1000000")
    job.wait_for(lambda: job.stdout.count("collectives are correct") == 2, "training to begin")
    sandbox.run("verbena", "link", "down", "node2/mlx5_0", "--name", fabric.name)
    job.wait(check=False)
    assert job.returncode != 0
    assert re.search(r"status=(12|IBV_WC_RETRY_EXC_ERR)", job.stdout + job.stderr), job.describe()
