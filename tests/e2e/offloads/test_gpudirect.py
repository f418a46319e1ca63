"""GPU memory and dma-bufs as regions: on a stand-in for CUDA's driver, and on a real GPU."""

import pytest
from gpus import real_driver, stand_in_driver
from harness import wait_until
from outside import conda_environment
from programs import expect_passed


@pytest.fixture(params=["stand-in", pytest.param("real", marks=pytest.mark.gpu)])
def driver(request, sandbox):
    return (real_driver if request.param == "real" else stand_in_driver)(sandbox)


def moved_by(fabric, driver, *command):
    expect_passed(fabric.run("node1", *command, env=driver, check=False))
    wait_until(lambda: not fabric.holdings(), "the fabric's resources to be freed")
    return fabric.status()["usage"]["moved_bytes"]


def expect_no_stage(moved):
    # Three long messages for each of six pairings. Only a short send may wait for the poll.
    assert moved["gpu"] > 6 * 3 * 300 * 1024
    assert moved["copy"] + moved["helped"] + moved["mapped"] <= 6 * 5000


def test_shared_memory_is_copied_without_a_stage(start_fabric, driver):
    fabric = start_fabric("pair", "--path", "direct")
    expect_no_stage(moved_by(fabric, driver, "gpu-gpudirect", "carries[[]shared *"))


def test_the_rest_goes_through_host_memory(start_fabric, driver):
    fabric = start_fabric("pair", "--path", "direct")
    moved = moved_by(fabric, driver, "gpu-gpudirect", "carries[[]staged *")
    assert moved["gpu"] == 0 and moved["helped"] > 0


def test_copy_mode_maps_no_buffer(start_fabric, driver):
    fabric = start_fabric("pair", "--path", "direct", "--memory", "copy")
    assert moved_by(fabric, driver, "gpu-gpudirect", "carries[[]shared *")["gpu"] == 0


def test_packets_carry_gpu_memory(start_fabric, driver):
    fabric = start_fabric("pair", "--path", "packet")
    assert moved_by(fabric, driver, "gpu-gpudirect", "carries[[]s*")["gpu"] > 0


def test_regions(start_fabric, driver):
    moved_by(start_fabric("pair", "--path", "direct"), driver, "gpu-gpudirect", "region_*")


@pytest.mark.parametrize("layer", ["infiniband", "ethernet"])
def test_the_calls_that_nccl_makes(start_fabric, sandbox, layer):
    fabric = start_fabric("pair", "--link-layer", layer)
    assert moved_by(fabric, stand_in_driver(sandbox), "gpu-nccl_calls")["gpu"] > 0


def test_under_the_sanitizers(start_sanitized_fabric, sanitized_sandbox):
    driver = stand_in_driver(sanitized_sandbox)
    fabric = start_sanitized_fabric("pair")
    for tests in ("carries[[]s*", "region_*"):
        assert moved_by(fabric, driver, "gpu-gpudirect", tests)["gpu"] > 0


@pytest.mark.gpu
def test_a_dmabuf_that_cuda_exports(fabric, sandbox):
    moved = moved_by(fabric, real_driver(sandbox), "gpu-gpudirect", "carries[[]exported *")
    assert moved["gpu"] > 3 * 300 * 1024


@pytest.mark.gpu
def test_writes_land_beside_spinning_kernels(fabric, sandbox):
    assert moved_by(fabric, real_driver(sandbox), "gpu-kernels")["gpu"] > 0


@pytest.mark.gpu
def test_ucx_moves_a_kv_cache_between_gpu_buffers(fabric, sandbox):
    env = real_driver(sandbox) | {"UCX_TLS": "rc,cuda_copy"}
    env["LD_LIBRARY_PATH"] += f":{conda_environment(sandbox)['LD_LIBRARY_PATH']}"
    command = ("example-kv-cache", "--memory", "cuda")
    prefill = fabric.serve("node1", 5600, *command, "prefill", env=env)
    decode = fabric.run("node2", *command, "decode", "node1", env=env)
    prefill.wait()
    assert decode.stdout.count("16777216 bytes, are right") == 4
    assert fabric.status()["usage"]["moved_bytes"]["gpu"] >= 4 * 16777216
