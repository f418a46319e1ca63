"""rdma_cm's handshake as management datagrams, beside tshark and a capture from real adapters."""

import subprocess

import pytest
from captures import REAL_CAPTURE, read_erf_capture
from connections import serve
from harness import BUILD

REQ, REJ, REP, RTU, DREQ, DREP, SIDR_REQ, SIDR_REP = 0x10, 0x12, 0x13, 0x14, 0x15, 0x16, 0x17, 0x18
MRA = 0x11
IS_CM = "infiniband.mad.mgmtclass == 7"


def fields_of(capture, names):
    command = ["tshark", "-r", capture, "-Y", IS_CM, "-T", "fields", *(f"-e{n}" for n in names)]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [dict(zip(names, line.split("\t"), strict=True)) for line in listing.splitlines()]


@pytest.mark.skipif(not REAL_CAPTURE.exists(), reason=f"{REAL_CAPTURE.name} is not in ../shared")
def test_the_decoder_agrees_with_tshark_on_real_adapters_datagrams():
    mads = [frame[-262:-6] for frame in read_erf_capture(REAL_CAPTURE)]
    lines = "".join(f"{mad.hex()}\n" for mad in mads if len(mad) == 256 and mad[:2] == b"\1\7")
    output = subprocess.check_output([BUILD / "tests/cm-tool"], input=lines, text=True)
    ours = [dict(word.split("=") for word in line.split()) for line in output.splitlines()]
    theirs = fields_of(REAL_CAPTURE, sorted({name for fields in ours for name in fields}))
    assert len(ours) == 9
    for own, other in zip(ours, theirs, strict=True):
        assert {name: int(other[name], 0) for name in own} == {k: int(v) for k, v in own.items()}


@pytest.mark.parametrize("link_layer", ["infiniband", "ethernet"])
def test_a_capture_shows_the_handshakes(sandbox, start_fabric, link_layer):
    fabric = start_fabric("pair", "--link-layer", link_layer)
    path = sandbox.folder("capture") / "cm.pcap"
    servers = [fabric.start("node2", *command) for command in (("ucmatose",), ("udaddy",))]
    servers[0].wait_for(lambda: len(list(fabric.folder.glob("listener-*"))) == 2, "the listeners")
    clients = "ucmatose -s node2 && udaddy -s node2 && ! rping -c -a node2 -p 9"
    sandbox.run("verbena", "capture", "--name", fabric.name, "-w", path, "--", "sh", "-c", clients)
    request = ("infiniband.cm.req.serviceid.dport", "infiniband.cm.req.ip_cm.dip4")
    names = ("infiniband.mad.attributeid", "_ws.malformed", "infiniband.cm.rej.reason", *request)
    rows = fields_of(path, names)
    kinds = {int(row[names[0]], 16) for row in rows}
    assert kinds - {MRA} == {REQ, REP, RTU, DREQ, DREP, SIDR_REQ, SIDR_REP, REJ}
    assert not any(row["_ws.malformed"] for row in rows)
    assert (int(rows[0][request[0]], 0), rows[0][request[1]]) == (7471, fabric.addresses["node2"])
    assert int(rows[-1]["infiniband.cm.rej.reason"], 0) == 8


def test_connections_are_made_across_a_faulty_link(sandbox, fabric):
    faults = ("--loss", "10%", "--corrupt", "5%", "--duplicate", "20%")
    sandbox.run("verbena", "link", "drop", "node1/mlx5_0", *faults, "--name", fabric.name)
    server = serve(fabric, "ucmatose", "-c", 30, "-C", 0)
    client = fabric.run("node1", "ucmatose", "-c", 30, "-C", 0, "-s", "node2")
    for side in (client, server.wait()):
        assert "return status 0" in side.stdout
    assert fabric.counters("node1")["sent_packets"] > 3 * 30, "nothing was sent again"
