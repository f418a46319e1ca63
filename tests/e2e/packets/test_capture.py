"""`verbena capture`, read back by tshark and scapy."""

import signal

import pytest
from cabling import TWO_SPINES, devices, fabric_file, write_between
from captures import captured, fields, start_capture

WRITE_ONLY, ACK = "10", "17"


def test_infiniband_capture_has_every_packet_and_each_ack_after_its_request(fabric):
    file = captured(fabric, lambda: write_between(fabric, "node1/mlx5_0", "node2/mlx5_0"))
    rows = fields(file, "infiniband.bth.opcode", "infiniband.bth.psn", "_ws.malformed")
    assert not any(malformed for *_, malformed in rows)
    written = set()
    for opcode, psn, _ in rows:
        if opcode == WRITE_ONLY:
            written.add(psn)
        else:
            assert (opcode, psn in written) == (ACK, True)
    assert len(written) == 50


def test_roce_capture_has_the_hosts_addresses_and_scapys_icrc(start_fabric):
    from scapy.contrib.roce import BTH
    from scapy.utils import rdpcap

    fabric = start_fabric("pair", "--link-layer", "ethernet")
    file = captured(fabric, lambda: write_between(fabric, "node1/mlx5_0", "node2/mlx5_0", "-x", 3))
    one, two = fabric.addresses.values()
    assert set(fields(file, "ip.src", "ip.dst", "udp.dstport", "_ws.malformed")) == {
        (one, two, "4791", ""),
        (two, one, "4791", ""),
    }
    for packet in rdpcap(str(file)):
        assert packet[BTH].compute_icrc(None) == bytes(packet)[-4:]


@pytest.mark.parametrize(
    ("options", "hosts"),
    [
        (("--host", "node2"), {1, 2}),
        (("--port", "leaf2/1"), {3, 4}),
        (("--hosts", "node[1,4]"), {1, 2, 3, 4}),
        (("--host", "node1", "--port", "leaf2/1"), set()),
    ],
)
def test_filters_keep_a_host_or_a_port(sandbox, start_fabric, options, hosts):
    fabric = start_fabric(fabric_file(sandbox, TWO_SPINES))

    def two_pairs():
        assert write_between(fabric, "node1/mlx5_0", "node2/mlx5_0", "-u", 18)
        assert write_between(fabric, "node3/mlx5_0", "node4/mlx5_0", "-u", 18)

    lids = {
        int(lid) for (lid,) in fields(captured(fabric, two_pairs, *options), "infiniband.lrh.slid")
    }
    assert lids == {devices(fabric)[f"node{n}/mlx5_0"]["lid"] for n in hosts}


def test_filter_keeps_one_queue_pair_of_a_program_that_already_runs(fabric):
    command = ("stdbuf", "-oL", "ib_write_bw", "-F", "-q", 2, "-s", 64, "--run_infinitely")
    fabric.serve("node1", 18515, *command, env=fabric.sandbox.hasty())
    client = fabric.start("node2", *command, "node1", env=fabric.sandbox.hasty())
    client.wait_for(lambda: fabric.counters("node1")["received_packets"] > 100, "traffic")
    numbers = [
        int(line.split("QPN ")[1].split()[0], 16)
        for line in client.stdout.splitlines()
        if "QPN" in line
    ]
    local, _, remote, _ = numbers
    process, file = start_capture(fabric, "--qp", hex(local), "--packets", 2000)
    assert "2000 packets captured" in process.wait().stderr
    assert {int(qp, 16) for (qp,) in fields(file, "infiniband.bth.destqp")} == {local, remote}
    assert client.returncode is None, client.describe()


def test_capture_around_a_command_streams_and_passes_on_its_status(sandbox):
    file = sandbox.folder("capture") / "stream.pcap"
    inner = "echo text; conformance-transfers 'global_route*' || exit; exit 7"
    script = f'verbena capture -w - -- sh -c "{inner}" >{file}'
    result = sandbox.run("sh", "-c", script, check=False)
    assert (result.returncode, "text" in result.stderr) == (7, True), result.describe()
    assert (ACK,) in fields(file, "infiniband.bth.opcode")


def test_stopped_or_killed_capture_holds_nobody_up(fabric):
    command = ("ib_write_bw", "-F", "-n", 500, "-u", 18)
    process, _ = start_capture(fabric)
    process.popen.send_signal(signal.SIGSTOP)
    fabric.perftest(*command)
    process.kill()
    fabric.perftest(*command)
    start_capture(fabric)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (("--host", "node9"), 2, "node9"),
        (("--port", "leaf7/1"), 2, "leaf7"),
        (("--qp", "0x1000000"), 2, "--qp"),
        ((), 1, "has a capture already"),
    ],
)
def test_refused_capture_leaves_the_file_alone(fabric, options, status, message):
    start_capture(fabric)
    file = fabric.sandbox.folder("capture") / "old.pcap"
    file.write_text("old")
    file.chmod(0o666)
    result = fabric.run("node1", "verbena", "capture", "-w", file, *options, check=False)
    assert (result.returncode, file.read_text()) == (status, "old"), result.describe()
    assert message in result.stderr


def test_full_disk_is_an_error(sandbox):
    result = sandbox.run("verbena", "capture", "-w", "/dev/full", "--", "true", check=False)
    assert result.returncode == 1
    assert "No space left" in result.stderr
