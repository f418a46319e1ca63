"""One fabric on two machines: network namespaces on a veth pair, with nftables dropping packets."""

import contextlib
import random
import re
import signal
import socket
import struct
import subprocess
import zlib

import namespaces
import pytest
from captures import ETHERNET, write_capture
from harness import EXCHANGE_PORT, wait_until
from machines import NAME, Site, Sniffer, between
from mpi_jobs import start_job

MIB = 1 << 20
RPING = ("rping", "-V", "-v", "-S", 20000)
REFUSALS = ("strangers", "malformed", "misaddressed", "unauthentic", "replayed")
UDP_PAYLOAD_AT = 42


@contextlib.contextmanager
def site_in(sandbox, mtu=9000):
    user = sandbox.user
    owner = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if user else {}
    with contextlib.ExitStack() as stack:
        try:
            ends = stack.enter_context(namespaces.pair(mtu, cwd="/", **owner))
            ends[0].drop(0)
        except namespaces.UnavailableError as reason:
            pytest.skip(f"cannot make network namespaces with veth and nftables: {reason}")
        yield Site(sandbox, ends, stack)


@pytest.fixture
def site(sandbox):
    with site_in(sandbox) as made:
        yield made


def serve(machine, *command):
    server = machine.start(machine.host, *command)
    server.wait_for(lambda: list(machine.folder.glob("listener-*")), "an rdma_cm listener")
    return server


def rping(first, second, count=20):
    server = serve(second, *RPING, "-C", count, "-s", "-a", "0.0.0.0")
    client = first.run("node1", *RPING, "-C", count, "-c", "-a", "node2")
    assert f"rdma-ping-{count - 1}:" in client.stdout
    assert "mismatch" not in client.stderr
    assert f"rdma-ping-{count - 1}:" in server.wait(check=False).stdout


def refused(machine):
    return {
        name: count for name, count in machine.datagrams().items() if name in REFUSALS and count
    }


def tshark(capture, *fields):
    """Gives the fields of each packet, once it is clear that none is malformed or suspect."""
    columns = ("_ws.malformed", "_ws.expert.severity", "infiniband.bth.opcode", *fields)
    # These guess at protocols in programs' payloads.
    guessers = ("rpcordma", "smb_direct", "iser", "nvme-rdma", "smc", "lnet", "infiniband_sdp")
    command = ["tshark", "-r", capture, "-T", "fields", *(f"-e{name}" for name in columns)]
    command += [f"--disable-protocol={name}" for name in guessers]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows = [line.split("\t") for line in listing.splitlines()]
    warning = 0x600000
    assert rows
    for number, (malformed, severities, opcode, *_) in enumerate(rows, start=1):
        worst = max(int(severity or 0) for severity in severities.split(","))
        assert opcode and not malformed and worst < warning, f"packet {number} of {capture}"
    return [row[3:] for row in rows]


@pytest.mark.parametrize(
    ("adapter", "ranks_per_host"),
    [("connectx-8", 1), pytest.param("connectx-7", 2, marks=pytest.mark.outside)],
)
def test_rping_and_mpi_at_one_percent_loss_with_a_clean_capture(site, adapter, ranks_per_host):
    first, second = site.both("--adapter", adapter)
    site.drop(1)
    path = site.folder / "both.pcap"
    capture = first.sandbox.start("verbena", "capture", "--name", NAME, "-w", path)
    capture.wait_for(lambda: capture.stderr, "the capture")
    rping(first, second, 50)
    job = start_job(
        first, ("node1", "node2"), "mpi-check", "collectives", ranks_per_host=ranks_per_host
    )
    assert job.wait().stdout == "collectives: right\n", job.describe()
    capture.popen.send_signal(signal.SIGINT)
    capture.wait()

    assert all(end.dropped() > 0 for end in site.ends)
    assert refused(first) == refused(second) == {}
    packets = tshark(path, "ip.src", "infiniband.mad.attributeid")
    assert len(packets) > 1000
    there, back = namespaces.ADDRESSES
    handshake = {(source, int(kind, 16)) for source, kind in packets if kind}
    assert {(there, 0x10), (back, 0x13), (there, 0x14)} <= handshake  # REQ, REP and RTU.
    assert first.counters("node1")["received_bytes"] > MIB


def test_the_link_carries_roce_v2_whose_icrc_covers_the_kernels_headers(site):
    from scapy.contrib.roce import BTH
    from scapy.layers.l2 import Ether

    first, second = site.both()
    site.drop(0)
    sniffer = Sniffer(second.sandbox)
    rping(first, second, 4)
    frames = sniffer.finish()
    packets = [Ether(frame) for frame in frames]
    assert max(packet["IP"].id for packet in packets) >= 2, "no send was segmented"
    for frame, packet in zip(frames, packets, strict=True):
        assert packet[BTH].compute_icrc(None) == frame[-4:], packet.summary()
    write_capture(site.folder / "link.pcap", ETHERNET, frames)
    assert {port for (port,) in tshark(site.folder / "link.pcap", "udp.dstport")} == {"4791"}


def test_vxlan_framing(site):
    first, second = site.both("--vxlan", 77)
    site.drop(0)
    sniffer = Sniffer(second.sandbox)
    rping(first, second, 4)
    write_capture(site.folder / "link.pcap", ETHERNET, sniffer.finish())
    rows = tshark(site.folder / "link.pcap", "vxlan.vni", "udp.dstport")
    assert set(map(tuple, rows)) == {("77", "4789,4791")}


def test_an_encrypted_link_hides_data_and_refuses_replays_even_after_a_restart(site):
    first, second = site.both("--key", site.key())
    site.drop(0)
    sniffer = Sniffer(second.sandbox)
    rping(first, second, 2)
    frames = sniffer.finish()
    assert sum(map(len, frames)) > 4 * 20000
    assert not any(b"rdma-ping" in frame or b"ABCDEFGH" in frame for frame in frames)
    assert refused(first) == refused(second) == {}

    source = socket.inet_aton(site.ends[0].address)
    recorded = [frame[UDP_PAYLOAD_AT:] for frame in frames if frame[26:30] == source]
    recorded = [payload for payload in recorded if len(payload) > 100][-10:]
    site.send(0, recorded)
    wait_until(lambda: refused(second) == {"replayed": 10}, "the replays to be refused")
    second.close()
    second = site.up(1, "--key", site.key())
    site.send(0, recorded)
    wait_until(lambda: refused(second).get("unauthentic", 0) >= 10, "the replays to be refused")
    assert second.counters("node2")["received_packets"] == 0
    site.drop(1)
    rping(first, second)


@pytest.mark.parametrize("other", ["another key", "no key"])
def test_an_encrypted_link_takes_nothing_without_its_key(site, other):
    first = site.up(0, *(("--key", site.key("8")) if other == "another key" else ()))
    second = site.up(1, "--key", site.key("7"))
    first.start("node1", "rping", "-c", "-a", "node2")
    wait_until(lambda: refused(second).get("unauthentic", 0) >= 2, "the requests to be refused")
    assert second.counters("node2")["received_packets"] == 0


def test_handshakes_survive_heavy_loss(site):
    first, second = site.both()
    for end in site.ends:
        end.drop(25, "udp dport 4791 @th,104,24 1")  # To queue pair 1.
    for command in ("ucmatose", "udaddy"):
        server = serve(second, command, "-c", 16, "-C", 2)
        client = first.run("node1", command, "-c", 16, "-C", 2, "-s", "node2")
        for side in (client, server.wait()):
            assert "return status 0" in side.stdout
    assert all(end.dropped() > 0 for end in site.ends)
    client = first.run("node1", "rping", "-c", "-a", "node2", check=False)
    assert "RDMA_CM_EVENT_REJECTED, error 8" in client.stderr


@pytest.mark.parametrize("gid_index", [0, 1, 3], ids=["roce-v1", "ipv6", "ipv4"])
def test_each_transport_and_kind_of_address(site, gid_index):
    first, second = site.both()
    for transport in ("rc", "uc", "ud"):
        command = (f"ibv_{transport}_pingpong", "-g", gid_index, "-n", 20, "-c")
        for side in between(first, second, *command):
            assert "20 iters" in side.stdout
            assert "invalid data" not in side.stdout


def test_marks_on_the_link_draw_cnps(site):
    """nftables may not mark in a user namespace, so a sender without congestion control does."""
    first, second = site.up(0), site.up(1, "--cc", "none")
    counter = ("cat", "/sys/class/infiniband/mlx5_0/ports/1/hw_counters/np_cnp_sent")
    for traffic_class, is_marked in ((2, False), (3, True)):
        command = ("ib_write_bw", "-F", "-x", 3, "-n", 5, f"--tclass={traffic_class}")
        between(first, second, *command, env=site.sandbox.hasty())
        assert (int(first.run("node1", *counter).stdout) > 0) == is_marked


def test_a_process_that_has_the_socket_holds_nobody_up(site):
    first, second = site.both()
    endless = ("ibv_rc_pingpong", "-g", 3, "-n", 10**9)
    stopped = second.serve("node2", EXCHANGE_PORT, *endless)
    first.start("node1", *endless, "node2")
    stopped.wait_for(lambda: second.datagrams()["received"] > 200, "traffic")
    stopped.popen.send_signal(signal.SIGSTOP)
    rping(first, second, 2)


def test_ports_take_the_mtu_that_fits_the_link(sandbox):
    with site_in(sandbox, mtu=1500) as site:
        first, second = site.both()
        assert re.search(r"active_mtu:\s+1024", first.run("node1", "ibv_devinfo").stdout)
        rping(first, second)
        assert first.datagrams()["unsent"] == 0


def test_multicast_reaches_the_other_machine(site):
    first, second = site.both()
    command = ("stdbuf", "-oL", "mckey", "-m", "239.1.1.1", "-C", 10, "-S", 500)
    member = second.start("node2", *command)
    member.wait_for(lambda: "joined dgid" in member.stdout, "the join")
    first.run("node1", *command, "-s")
    assert "return status 0" in member.wait().stdout


def roce_payload(transport, source, destination, identification=0):
    """`transport` with an ICRC that is right for a source port of 49999."""
    length = 8 + len(transport) + 4
    ip = struct.pack(">BBHHHBBH", 0x45, 0xFF, 20 + length, identification, 0x4000, 255, 17, 0xFFFF)
    ip += socket.inet_aton(source) + socket.inet_aton(destination)
    udp = struct.pack(">HHHH", 49999, 4791, length, 0xFFFF)
    masked = b"\xff" * 8 + ip + udp + transport[:4] + b"\xff" + transport[5:]
    return transport + struct.pack("<I", zlib.crc32(masked))


def test_only_configured_peers_are_heard(site):
    second = site.up(1)
    site.ends[0].run("ip", "address", "add", "10.99.0.9/24", "dev", namespaces.DEVICE)
    ack = bytes.fromhex("1140ffff 00000123 00000000 1f000000")
    site.send(0, [roce_payload(ack, "10.99.0.9", site.ends[1].address)], source="10.99.0.9")
    site.send(0, [b"", b"short", b"\xff" + bytes(200)])
    wait_until(lambda: refused(second) == {"strangers": 1, "malformed": 3}, "the refusals")
    assert second.counters("node2")["received_packets"] == 0


def damaged_handshakes(frames, count):
    """Real CM datagrams with random changes, under ICRCs that are right."""
    draw = random.Random(1)
    samples = [frame[UDP_PAYLOAD_AT:-4] for frame in frames if frame[47:50] == b"\0\0\1"]
    for _ in range(count):
        transport = bytearray(draw.choice(samples))
        transport[37] = draw.choice([transport[37], draw.randrange(0x10, 0x1A)])  # The attribute.
        transport[45] ^= 1 + draw.randrange(255)  # The sender's id, away from the next real one.
        for _ in range(draw.randrange(4)):
            transport[draw.randrange(20, len(transport))] = draw.randrange(256)
        yield roce_payload(bytes(transport), *namespaces.ADDRESSES, draw.randrange(65536))


def test_damaged_handshakes_harm_nobody(sanitized_sandbox, start_sanitized_fabric):
    with site_in(sanitized_sandbox) as site:
        first, second = site.both()
        sniffer = Sniffer(site.views[1])
        rping(first, second, 1)
        payloads = list(damaged_handshakes(sniffer.finish(), 600))
        listener = serve(second, "ucmatose", "-c", 1000, "-p", 7174)
        for start in range(0, len(payloads), 100):
            before = second.datagrams()["received"]
            site.send(0, payloads[start : start + 100])
            wait_until(lambda n=before: second.datagrams()["received"] >= n + 100, "the datagrams")
        listener.kill()
        assert second.datagrams()["sent"] > 100, "too few were taken for datagrams and answered"
        for leftover in second.folder.glob("listener-*"):
            leftover.unlink()
        rping(first, second, 1)


def test_without_addresses_machines_meet_on_loopback(site):
    view = site.views[0]
    up = ("verbena", "up", "star:3", "--link-layer", "ethernet")
    with contextlib.ExitStack() as stack:
        for name, hosts in (("one", "node[1-2]"), ("two", "node3")):
            view.run(*up, "--name", name, "--hosts", hosts)
            stack.callback(view.run, "verbena", "down", "--name", name)
        bound = re.findall(r"\S+:4791", view.run("ss", "-Huln").stdout)
        assert sorted(bound) == [f"127.76.0.{number}:4791" for number in (1, 2, 3)]
        server = view.start("verbena", "run", "--name", "two", "--", "rping", "-s", "-C", 3)
        server.wait_for(lambda: list(view.runtime.glob("*/two/listener-*")), "a listener")
        on_node2 = ("verbena", "run", "--name", "one", "--host", "node2", "--")
        assert (
            "rdma-ping-2:" in view.run(*on_node2, *RPING[:3], "-c", "-a", "node3", "-C", 3).stdout
        )
        server.wait(check=False)


def test_commands_run_only_on_their_hosts_machine(site):
    first, _ = site.both()
    refusal = first.run("node2", "true", check=False)
    assert (refusal.returncode, "node2 is on another machine" in refusal.stderr) == (2, True)
    shown = first.run("node1", "verbena", "ssh", "-x", "node2", 'echo "it\'s"', "$(hostname -i)")
    assert shown.stdout == f"it's {site.ends[1].address}\n"


@pytest.mark.parametrize(
    ("hosts", "options", "message"),
    [
        ("{name: 'a[1-2]', address: 10.99.0.1}", ("--hosts", "a2"), "lacks its address, 10.99.0.2"),
        ("{name: 'a[1-2]', address: 10.98.0.1}", ("--hosts", "a1"), "no route to a2"),
        ("{name: 'a[1-2]'}", ("--hosts", "b1"), "b1"),
        ("{name: a, address: 10.99.0.1}, {name: b}", (), "either all hosts have an 'address'"),
        ("{name: a, address: example.org}", (), "no IPv4 address"),
        ("{name: a, address: 127.0.0.1}", (), "needs a unicast address"),
        ("{name: a, address: 10.99.0.1}, {name: b, address: 10.99.0.1}", ("--hosts", "a"), "both"),
        ("{name: a}", ("--vxlan", "1"), "name this machine's hosts with --hosts"),
        ("{name: a}", ("--hosts", "a", "--link-layer", "infiniband"), "RoCE v2"),
        ("{name: a}", ("--hosts", "a", "--key", "/etc/passwd"), "64 hexadecimal digits"),
    ],
)
def test_bad_input(site, hosts, options, message):
    site.file.write_text(
        f"{{version: 1, link_layer: ethernet, hosts: [{hosts}], topology: {{kind: star}}}}"
    )
    result = site.views[0].run("verbena", "up", site.file, *options, check=False)
    assert result.returncode == (1 if "route" in message else 2), result.describe()
    assert message in result.stderr
    assert not list(site.views[0].runtime.glob("*/default"))


def test_a_key_that_others_can_read_is_refused(site):
    key = site.key()
    key.chmod(0o644)
    result = site.views[0].run(
        "verbena", "up", site.file, "--hosts", "node1", "--key", key, check=False
    )
    assert (result.returncode, "chmod 600" in result.stderr) == (2, True)
