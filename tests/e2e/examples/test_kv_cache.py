"""The example that moves a KV cache from a prefill host to a decode host over UCX."""

import pytest
from captures import captured, fields
from outside import conda_environment

PROGRAM = "example-kv-cache"
PORT = 5600
LAYERS, BLOCKS, BLOCK_KIB = 4, 5, 32
REQUEST_BYTES = LAYERS * BLOCKS * BLOCK_KIB * 1024
READ_REQUEST = "12"
FABRIC_ONLY = {"UCX_TLS": "rc"}


def start_both(fabric, requests, *decode_options, env=FABRIC_ONLY):
    shape = ("--layers", LAYERS, "--blocks", BLOCKS, "--block-kib", BLOCK_KIB)
    prefill = fabric.serve(
        "node1", PORT, PROGRAM, *shape, "--requests", requests, "prefill", env=env
    )
    return prefill, fabric.start("node2", PROGRAM, *decode_options, "decode", "node1", env=env)


@pytest.fixture(params=["debian", pytest.param("conda-forge", marks=pytest.mark.outside)])
def env(request, sandbox):
    return FABRIC_ONLY | (conda_environment(sandbox) if request.param == "conda-forge" else {})


def test_each_block_crosses_the_fabric_once(fabric, env):
    """With more requests than the cache has room for, so its pages are used again."""
    prefill, decode = start_both(fabric, 5, env=env)
    assert decode.wait().stdout.count(f"{REQUEST_BYTES} bytes, are right") == 5
    assert prefill.wait().stdout.splitlines() == [f"request {n}: released" for n in range(5)]
    source, sink = fabric.counters("node1"), fabric.counters("node2")
    for counted in (source["sent_bytes"], sink["received_bytes"]):
        assert 5 * REQUEST_BYTES <= counted < 6 * REQUEST_BYTES
    assert sink["sent_bytes"] < REQUEST_BYTES / 10


def test_the_blocks_move_by_rdma_reads(fabric, env):
    """Where UCX cannot read, it emulates gets with sends, which counters cannot tell apart."""
    file = captured(fabric, lambda: [side.wait() for side in start_both(fabric, 1, env=env)])
    packets = fields(file, "infiniband.bth.opcode", "infiniband.bth.psn", "infiniband.reth.dmalen")
    reads = {psn: int(length) for opcode, psn, length in packets if opcode == READ_REQUEST}
    assert sum(reads.values()) >= REQUEST_BYTES


def test_wrong_data_fails_both_sides(fabric):
    prefill, decode = start_both(fabric, 1, "--seed", 2)
    assert decode.wait(check=False).returncode == prefill.wait(check=False).returncode == 1
    assert "request 0, layer 0, block 0: word 0 is wrong" in decode.stderr
    assert "has gone before it was done with request 0" in prefill.stderr


def test_decode_ends_when_prefill_dies(fabric):
    prefill, decode = start_both(fabric, 10**9)
    decode.wait_for(lambda: "are right" in decode.stdout, "a request")
    prefill.kill()
    assert decode.wait(check=False).returncode == 1, decode.describe()
    assert "is wrong" not in decode.stderr


def test_bad_input_gets_a_clear_error(fabric):
    for words, status, message in [
        ("--memory cuda prefill", 1, "offers no CUDA memory"),
        ("--memory disk prefill", 2, "--memory takes host or cuda"),
        ("--layers 0 prefill", 2, "--layers takes a number from 1 to 256"),
        ("decode", 2, "usage:"),
    ]:
        done = fabric.run("node1", PROGRAM, *words.split(), env=FABRIC_ONLY, check=False)
        assert done.returncode == status and message in done.stderr, done.describe()
