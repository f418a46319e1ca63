"""libmlx5 and its rings: the programs of tests/direct, and the GPUDirect Async example."""

import shutil
import subprocess

import pytest
from gpus import real_driver
from harness import BUILD, REPOSITORY, wait_until
from programs import expect_passed, exports
from pyverbs_suite import run_suite

ON = {"DIRECT_VERBS": "1"}
RING_TOPICS = ("sending", "receiving", "completing", "tags")
OUTSIDE = pytest.mark.outside


def run_topics(fabric):
    for topic in RING_TOPICS:
        expect_passed(fabric.run("node1", f"direct-{topic}", check=False))
    wait_until(lambda: not fabric.holdings(), "the fabric's resources to be freed")


@pytest.mark.parametrize(
    "options",
    [
        ("--link-layer", "infiniband"),
        pytest.param(("--path", "packet", "--link-layer", "ethernet"), marks=OUTSIDE),
        pytest.param(("--link-layer", "ethernet", "--memory", "copy"), marks=OUTSIDE),
        pytest.param(("--path", "packet"), marks=OUTSIDE),
        pytest.param(("--paced",), marks=OUTSIDE),
    ],
    ids="".join,
)
def test_rings(start_fabric, options):
    run_topics(start_fabric("pair", "--direct-verbs", *options))


def test_rings_under_sanitizers(start_sanitized_fabric):
    run_topics(start_sanitized_fabric("pair", "--direct-verbs"))


@pytest.mark.parametrize(
    ("options", "env"),
    [((), {}), (("--direct-verbs",), ON), (("--direct-verbs", "--adapter", "connectx-8"), ON)],
    ids=["off", "on", "connectx-8"],
)
def test_features(sandbox, options, env):
    process = sandbox.run("verbena", "run", *options, "--", "direct-features", env=env, check=False)
    expect_passed(process)
    assert ("--direct-verbs" in process.stderr) == (not options)


def test_exports_cover_the_systems_library():
    system = subprocess.check_output(["cc", "-print-file-name=libmlx5.so.1"], text=True).strip()
    ours = exports(BUILD / "lib/verbena/libmlx5.so.1")
    assert {name for name in exports(system) if "@@" in name} <= ours
    assert all("mlx5dv_" in name for name in ours)


@OUTSIDE
def test_pyverbs_suite_with_its_mlx5_tests(start_fabric):
    outcomes = run_suite(start_fabric("pair", "--direct-verbs"))
    passed = {
        name.rpartition(".")[2] for name in outcomes["all"] if name not in outcomes["skipped"]
    }
    assert {"test_dc_send", "test_dc_rdma_write", "test_dv_cq_cqe_size_128"} <= passed


@pytest.mark.parametrize(
    ("target", "initiator"),
    [("cpu", "a CPU thread"), pytest.param("gpu", "a CUDA kernel", marks=pytest.mark.gpu)],
    ids=["cpu", "gpu"],
)
def test_gpudirect_async_example(sandbox, target, initiator):
    copy = sandbox.folder("async")
    for source in (REPOSITORY / "examples/gpudirect-async").iterdir():
        if source.suffix in (".c", ".cu", ".h") or source.name == "Makefile":
            shutil.copy(source, copy)
    environment = real_driver(sandbox) if target == "gpu" else sandbox.environment
    path = f"{environment['PATH']}:/usr/local/cuda/bin"
    if target == "gpu" and not shutil.which("nvcc", path=path):
        pytest.skip("nvcc is missing")
    output = sandbox.run(
        "make", f"check-{target}", cwd=copy, env=environment | {"PATH": path}
    ).stdout
    assert f"node2: {initiator} posted and completed 200 writes" in output
    assert "node1: received 200 messages of 16384 bytes: 0 words wrong" in output
