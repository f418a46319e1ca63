"""The sanitizer finds no error in real clients. A finding would fail their `verbena run`."""

import contextlib

import pytest
from harness import Fabric
from mpi_jobs import start_job

OUTSIDE = pytest.mark.outside
UCX_PORT = 13337
LIBFABRIC_PORT = 47592


def cases(in_ci, outside):
    return pytest.mark.parametrize(
        "words", [*in_ci, *(pytest.param(words, marks=OUTSIDE) for words in outside)]
    )


@pytest.fixture(scope="module")
def sanitizing(sandbox):
    with contextlib.closing(Fabric(sandbox, "star:4", "--sanitize")) as fabric:
        yield fabric


def exchange(fabric, port, *command, **options):
    server = fabric.serve("node1", port, *command, **options)
    fabric.run("node2", *command, "node1", **options)
    server.wait()


@cases(
    ["ib_send_bw -q 2"],
    [
        *(f"ib_{verb}_{kind}" for verb in ("write", "read", "send") for kind in ("lat", "bw -q 4")),
        *("ib_atomic_lat", "ib_atomic_bw -q 2", "ib_write_lat -s 4096", "ib_write_bw -b -q 4"),
        *("ib_send_bw -b", "ib_send_bw -e", "ib_send_lat -e", "ib_send_bw --use-srq"),
        *("ib_send_bw -c UD -s 1024", "ib_send_lat -c UD", "ib_send_bw -c UC", "ib_send_bw -c XRC"),
        *("ib_write_bw -l 8 -Q 8 -s 8", "ib_write_bw --use_old_post_send"),
    ],
)
def test_perftest(sanitizing, words):
    sanitizing.between_hosts(*words.split(), "-F", "-n", 400)


@cases([], ["rc_v", "ud_v"])
def test_ucx(sandbox, sanitizing, words):
    sizes = {"tag_lat": 8, "ucp_put_lat": 8192, "ucp_fadd": 8, "ucp_am_bw": 2000}
    sizes |= {"tag_bw": 1 << 18, "ucp_put_bw": 1 << 17, "ucp_get": 1 << 16}
    batch = sandbox.folder("ucx") / "batch"
    batch.write_text("".join(f"{name} -t {name} -s {size}\n" for name, size in sizes.items()))
    command = ("ucx_perftest", "-b", batch, "-n", 200, "-w", 5, "-f")
    exchange(sanitizing, UCX_PORT, *command, env={"UCX_TLS": words})


@cases(["collectives rc"], ["point-to-point rc", "one-sided rc", "collectives ud"])
def test_open_mpi(sanitizing, words):
    part, transport = words.split()
    job = start_job(sanitizing, ("node1", "node2"), "mpi-check", part, transport=transport)
    assert job.wait().stdout == f"{part}: right\n", job.describe()


@cases(["verbs msg"], ["verbs;ofi_rxm rdm"])
def test_libfabric(sanitizing, words):
    provider, endpoint = words.split()
    command = ("fi_pingpong", "-p", provider, "-e", endpoint, "-c", "-I", 20, "-S", 65536)
    exchange(sanitizing, LIBFABRIC_PORT, *command)
