"""UCX, Debian's and conda-forge's, with one RDMA transport as its only way to the peer."""

import re

import pytest
from connections import expect_traffic, serve
from mpi_jobs import start_job
from outside import conda_environment

PERFTEST_PORT = 13337
ITERATIONS = 50
HOSTS = ("node1", "node2")
OUTSIDE = pytest.mark.outside
MLX5_TRANSPORTS = ("rc_mlx5", "ud_mlx5", "dc_mlx5")


def transports(*in_ci):
    """Those over verbs, and those over the rings, of which CI runs the ones named."""
    over_rings = (pytest.param(t, marks=() if t in in_ci else OUTSIDE) for t in MLX5_TRANSPORTS)
    return pytest.mark.parametrize("transport", ["rc_verbs", "ud_verbs", *over_rings])


def options_for(transport):
    return ("--direct-verbs",) if transport in MLX5_TRANSPORTS else ()


def ucx_tls(transport):
    """The alias that adds the transport which RC connects through."""
    return transport.replace("_verbs", "_v").replace("_mlx5", "_x")


@pytest.fixture(params=["debian", pytest.param("conda-forge", marks=OUTSIDE)])
def ucx(request, sandbox):
    """The environment that chooses a build."""
    if request.param == "debian":
        return {}
    # Without DEVX, the strong fence of UCX 1.22 reads with a key that it knows to be invalid.
    return conda_environment(sandbox) | {"UCX_FENCE_MODE": "weak"}


@transports()
def test_ucx_perftest(sandbox, start_fabric, ucx, transport):
    """One run takes all the tests from a batch file, since UCX is slow to start."""
    fabric = start_fabric("pair", *options_for(transport))
    sizes = {"tag_lat": 8, "ucp_am_lat": 8, "ucp_add": 8, "ucp_fadd": 8, "ucp_cswap": 8}
    sizes |= {"tag_bw": 1 << 18, "ucp_am_bw": 1 << 16, "ucp_put_bw": 1 << 17, "ucp_get": 1 << 19}
    batch = sandbox.folder("ucx") / "batch"
    batch.write_text("".join(f"{name} -t {name} -s {size}\n" for name, size in sizes.items()))
    command = ("ucx_perftest", "-b", batch, "-n", ITERATIONS, "-w", 1, "-f")
    environment = ucx | {"UCX_TLS": ucx_tls(transport)}

    server = fabric.serve("node2", PERFTEST_PORT, *command, env=environment)
    client = fabric.run("node1", *command, "node2", env=environment)
    server.wait()
    finished = re.findall(rf"^\W*(\w+)\W+{ITERATIONS} ", client.stdout, re.MULTILINE)
    assert finished == list(sizes), client.describe()
    fetched = sizes.pop("ucp_get")
    expect_traffic(fabric, ITERATIONS * sum(sizes.values()), ITERATIONS * fetched)


@pytest.mark.parametrize("interface", [(), ("-A",)], ids=["tag", "active-message"])
@pytest.mark.parametrize(
    "transport", ["rc_verbs", *(pytest.param(t, marks=OUTSIDE) for t in ("rc_mlx5", "dc_mlx5"))]
)
def test_io_demo_connects_by_rdma_cm_and_checks_its_data(start_fabric, ucx, interface, transport):
    fabric = start_fabric("pair", *options_for(transport))
    command = ("io_demo", "-q", "-d", "100000:100000", "-P", 0, *interface)
    environment = ucx | {"UCX_TLS": ucx_tls(transport), "UCX_SOCKADDR_TLS_PRIORITY": "rdmacm"}
    server = serve(fabric, *command, env=environment)
    work = ("-o", "read,write", "-i", 200, "-c", 1, fabric.addresses["node2"])
    client = fabric.run("node1", *command, *work, env=environment)
    assert server.returncode is None, server.describe()
    assert "Client exit with status 'OK'" in client.stdout, client.describe()
    expect_traffic(fabric, 50 * 100000, 50 * 100000)


@transports(*MLX5_TRANSPORTS)
@pytest.mark.parametrize("link_layer", ["ethernet", pytest.param("infiniband", marks=OUTSIDE)])
def test_tags_puts_gets_and_atomics_carry_the_right_data(start_fabric, ucx, transport, link_layer):
    """ucx_perftest does not look at its data, so MPI does. On RoCE, `ud` reads `wc.sl` too."""
    fabric = start_fabric("pair", "--link-layer", link_layer, *options_for(transport))
    parts = ("mpi-check", "point-to-point", "one-sided")
    environment = ucx | {"UCX_LOG_LEVEL": "info"}
    job = start_job(fabric, HOSTS, *parts, transport=ucx_tls(transport), env=environment).wait()
    assert "one-sided: right" in job.stdout
    assert f"{transport}/mlx5_0:1" in job.stdout
    assert ("/conda-" in job.stdout) == bool(ucx), "the other build of UCX was loaded"
    expect_traffic(fabric, 3 << 20, 3 << 20)


@OUTSIDE
@pytest.mark.parametrize("path", ["direct", "packet"])
def test_tag_offload_carries_the_right_data(start_fabric, ucx, path):
    fabric = start_fabric("pair", "--direct-verbs", "--path", path)
    offload = {"UCX_RC_TM_ENABLE": "y", "UCX_TM_THRESH": "0", "UCX_TM_FORCE_THRESH": "1"}
    environment = ucx | offload | {"UCX_LOG_LEVEL": "debug"}
    # NetPIPE posts its receives ahead, so eager and rendezvous messages both meet their tags.
    options = ("-i", "-a", "-n", 3, "-u", 1 << 18, "-o", fabric.sandbox.folder("netpipe") / "out")
    job = start_job(fabric, HOSTS, "NPopenmpi", *options, transport="rc_x", env=environment).wait()
    assert "Integrity check failed" not in job.stderr
    assert re.search(r"196609 bytes +3 times --> +Integrity check passed", job.stderr), job.stderr
    assert "Tag Matching enabled" in job.stdout


@pytest.mark.parametrize("transport", [pytest.param(t, marks=OUTSIDE) for t in MLX5_TRANSPORTS])
def test_a_sleeping_worker_is_woken_through_its_rings(start_fabric, ucx, transport):
    fabric = start_fabric("pair", "--direct-verbs")
    command = ("ucx_perftest", "-t", "tag_lat", "-E", "sleep", "-n", ITERATIONS, "-w", 1, "-f")
    environment = ucx | {"UCX_TLS": ucx_tls(transport)}
    server = fabric.serve("node2", PERFTEST_PORT, *command, env=environment)
    client = fabric.run("node1", *command, "node2", env=environment)
    server.wait()
    assert re.search(rf"^\W*{ITERATIONS} ", client.stdout, re.MULTILINE), client.describe()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ((), set()),
        (("--direct-verbs",), set(MLX5_TRANSPORTS)),
        (("--direct-verbs", "--path", "packet"), {"rc_mlx5", "ud_mlx5"}),
    ],
    ids=["off", "on", "packet"],
)
def test_mlx5_transports_are_offered_only_where_they_work(sandbox, ucx, options, expected):
    listing = sandbox.run("verbena", "run", *options, "--", "ucx_info", "-d", env=ucx)
    assert set(re.findall(r"Transport: (\w+_mlx5)", listing.stdout)) == expected
    assert "Transport: rc_verbs" in listing.stdout
    assert not re.search("ERROR|WARN", listing.stdout + listing.stderr), listing.describe()
