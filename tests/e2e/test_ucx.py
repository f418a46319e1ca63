"""UCX, Debian's and conda-forge's, with one RDMA transport as its only way to the peer."""

import re

import pytest
from mpi_jobs import start_job
from outside import conda_environment
from test_rdmacm_clients import expect_traffic, serve

PERFTEST_PORT = 13337
ITERATIONS = 50
TRANSPORTS = pytest.mark.parametrize("transport", ["rc", "ud"])


@pytest.fixture(params=["debian", pytest.param("conda-forge", marks=pytest.mark.outside)])
def ucx(request, sandbox):
    """The environment that chooses a build."""
    if request.param == "debian":
        return {}
    # Without DEVX, the strong fence of UCX 1.22 reads with a key that it knows to be invalid.
    return conda_environment(sandbox) | {"UCX_FENCE_MODE": "weak"}


@TRANSPORTS
def test_ucx_perftest(sandbox, fabric, ucx, transport):
    """One run takes all the tests from a batch file, since UCX is slow to start."""
    sizes = {"tag_lat": 8, "ucp_am_lat": 8, "ucp_add": 8, "ucp_fadd": 8, "ucp_cswap": 8}
    sizes |= {"tag_bw": 1 << 18, "ucp_am_bw": 1 << 16, "ucp_put_bw": 1 << 17, "ucp_get": 1 << 19}
    batch = sandbox.folder("ucx") / "batch"
    batch.write_text("".join(f"{name} -t {name} -s {size}\n" for name, size in sizes.items()))
    command = ("ucx_perftest", "-b", batch, "-n", ITERATIONS, "-w", 1, "-f")
    environment = ucx | {"UCX_TLS": transport}

    server = fabric.serve("node2", PERFTEST_PORT, *command, env=environment)
    client = fabric.run("node1", *command, "node2", env=environment)
    server.wait()
    finished = re.findall(rf"^\W*(\w+)\W+{ITERATIONS} ", client.stdout, re.MULTILINE)
    assert finished == list(sizes), client.describe()
    fetched = sizes.pop("ucp_get")
    expect_traffic(fabric, ITERATIONS * sum(sizes.values()), ITERATIONS * fetched)


@pytest.mark.parametrize("interface", [(), ("-A",)], ids=["tag", "active-message"])
def test_io_demo_connects_by_rdma_cm_and_checks_its_data(fabric, ucx, interface):
    command = ("io_demo", "-q", "-d", "100000:100000", "-P", 0, *interface)
    environment = ucx | {"UCX_TLS": "rc", "UCX_SOCKADDR_TLS_PRIORITY": "rdmacm"}
    server = serve(fabric, *command, env=environment)
    work = ("-o", "read,write", "-i", 200, "-c", 1, fabric.addresses["node2"])
    client = fabric.run("node1", *command, *work, env=environment)
    assert server.returncode is None, server.describe()
    assert "Client exit with status 'OK'" in client.stdout, client.describe()
    expect_traffic(fabric, 50 * 100000, 50 * 100000)


@TRANSPORTS
def test_tags_puts_gets_and_atomics_carry_the_right_data(start_fabric, ucx, transport):
    """ucx_perftest does not look at its data, so MPI does. On RoCE, where `ud` reads `wc.sl`."""
    fabric = start_fabric("pair", "--link-layer", "ethernet")
    parts = ("mpi-check", "point-to-point", "one-sided")
    environment = ucx | {"UCX_LOG_LEVEL": "info"}
    job = start_job(fabric, ("node1", "node2"), *parts, transport=transport, env=environment).wait()
    assert "one-sided: right" in job.stdout
    assert f"{transport}_verbs/mlx5_0:1" in job.stdout
    assert ("/conda-" in job.stdout) == bool(ucx), "the other build of UCX was loaded"
    expect_traffic(fabric, 3 << 20, 3 << 20)
