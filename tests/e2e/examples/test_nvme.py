"""The NVMe over Fabrics example: its initiator against its target, through faults."""

import re
import signal
import struct
import subprocess
import time
from collections import Counter

import pytest
from captures import captured
from harness import has_ended, wait_until
from nvme_host import FLUSH, IDENTIFY, KEEP_ALIVE, READ, SET_FEATURES, SUBSYSTEM, WRITE

BLOCKS = 1031
KEEP_ALIVE_S = 0.3
ENDLESS = ("--passes", 0, "--keep-alive", int(KEEP_ALIVE_S * 1000), "node2", "verify")


class Target:
    """The target on node2, with a new file unless it is given one."""

    def __init__(self, fabric, *options, file=None):
        self.fabric = fabric
        self.file = file or fabric.sandbox.folder("nvme") / "disk"
        if not file:
            self.file.write_bytes(bytes(BLOCKS * 512))
            self.file.chmod(0o666)
        script = 'echo $$; exec nvme-target "$@"'
        self.process = fabric.start("node2", "sh", "-c", script, "sh", *options, self.file)
        await_message(self.process, "serving")
        self.pid = int(self.process.stdout)

    def kill(self):
        self.process.kill()
        wait_until(lambda: has_ended(self.pid), "the target to end")


def await_message(process, text):
    process.wait_for(lambda: text in process.stderr, repr(text))


def await_whole_pass(initiator):
    passes = initiator.stdout.count("is right")
    initiator.wait_for(lambda: initiator.stdout.count("is right") >= passes + 2, "a whole pass")


def contents_after(passes):
    words = range(passes << 44, (passes << 44) + BLOCKS * 64)
    return struct.pack(f"<{len(words)}Q", *(word * 0x9E3779B97F4A7C15 % 2**64 for word in words))


def finish(initiator, target):
    """Checks the file against the last pass, and gives the number of recoveries."""
    initiator.popen.send_signal(signal.SIGTERM)
    summary = re.search(r"passes: (\d+); recoveries: (\d+)", initiator.wait().stdout)
    assert target.file.read_bytes() == contents_after(int(summary[1]))
    return int(summary[2])


@pytest.mark.parametrize(
    ("target_options", "options"),
    [
        ((), ()),
        (("--in-capsule", 0), ("--queues", 1, "--queue-size", 2)),
        (("--in-capsule", 8192), ("--queues", 8, "--queue-size", 32)),
    ],
    ids=["defaults", "one-at-a-time", "wide"],
)
def test_data_reaches_the_file_across_the_fabric(start_sanitized_fabric, target_options, options):
    fabric = start_sanitized_fabric("pair")
    target = Target(fabric, *target_options)
    initiator = fabric.run("node1", "nvme-initiator", *options, "--passes", 3, "node2", "verify")
    assert "passes: 3;" in initiator.stdout
    assert target.file.read_bytes() == contents_after(3)
    counters = fabric.counters("node2")
    assert min(counters["sent_bytes"], counters["received_bytes"]) >= 3 * BLOCKS * 512
    await_message(target.process, "ended: shut down")
    target.process.popen.send_signal(signal.SIGTERM)
    target.process.wait()


def test_a_wrong_byte_or_a_failed_command_is_reported(fabric):
    target = Target(fabric)
    check = ("node1", "nvme-initiator", "--passes", 7, "node2", "check")
    contents = bytearray(contents_after(7))
    target.file.write_bytes(contents)
    assert fabric.run(*check).stdout == "pass 7 is right\n"
    contents[300_003] ^= 1
    for damaged, message in ((contents, "word at byte 300000 is"), (b"", "status 0x281")):
        target.file.write_bytes(damaged)
        initiator = fabric.run(*check, check=False)
        assert initiator.returncode == 1 and message in initiator.stderr, initiator.describe()


@pytest.mark.parametrize(
    ("options", "cable"),
    [
        (("--path", "direct"), "node2/mlx5_0"),
        (("--path", "packet", "--link-layer", "ethernet"), "node1/mlx5_0"),
    ],
    ids=["direct-infiniband", "packet-ethernet"],
)
def test_outstanding_commands_are_reissued_after_a_link_failure(start_fabric, options, cable):
    fabric = start_fabric("pair", *options)
    target = Target(fabric)
    initiator = fabric.start("node1", "nvme-initiator", *ENDLESS)
    await_whole_pass(initiator)
    fabric.run("node1", "verbena", "link", "down", cable)
    await_message(initiator, "lost the controller")
    await_message(target.process, "controller 1 ended")
    fabric.run("node1", "verbena", "link", "up", cable)
    await_whole_pass(initiator)
    assert finish(initiator, target) >= 1
    assert re.search(r"reissuing [1-9]\d* commands", initiator.stderr)


def test_the_initiator_outwaits_the_old_controller_and_knows_its_namespace(fabric):
    """It cannot know that the old controller is dead, so a new one's readiness must not count."""
    target = Target(fabric)
    initiator = fabric.start("node1", "nvme-initiator", *ENDLESS)
    await_whole_pass(initiator)
    before_loss = time.monotonic()
    await_whole_pass(initiator)
    target.kill()
    target = Target(fabric, file=target.file)
    await_message(target.process, "began")
    assert time.monotonic() - before_loss >= 2 * KEEP_ALIVE_S - 0.01
    await_whole_pass(initiator)

    target.kill()
    stranger = Target(fabric)
    assert initiator.wait(check=False).returncode == 1
    assert "came back with another namespace" in initiator.stderr
    assert stranger.file.read_bytes() == bytes(BLOCKS * 512)


def test_bad_input_gets_a_clear_error(fabric):
    Target(fabric)
    for words, status, message in [
        ("nvme-target missing", 2, "missing: No such file"),
        ("nvme-target /dev/null", 2, "not a regular file"),
        ("nvme-target --in-capsule 9000 disk", 2, "--in-capsule takes a number from 0 to 8192"),
        ("nvme-initiator --queues 2x node2 verify", 2, "--queues takes a number from 1 to 8"),
        ("nvme-initiator --nqn disk node2 verify", 2, "starts with 'nqn.'"),
        ("nvme-initiator node2 erase", 2, "no action 'erase'"),
        ("nvme-initiator --nqn nqn.other node2 verify", 1, "no subsystem named nqn.other"),
        ("nvme-initiator --port 4421 --give-up 1 node2 verify", 1, "1 s: no target is listening"),
    ]:
        done = fabric.run("node1", *words.split(), check=False)
        assert done.returncode == status and message in done.stderr, done.describe()


def dissect(capture):
    """Gives, for each packet, the NVMe fields that tshark finds in it."""
    command = ("tshark", "-r", capture, "-Tpdml", "-Ynvme-rdma || _ws.malformed")
    text = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
    assert "_ws.malformed" not in text
    field = r'<field name="nvme[.-]([\w.]+)"[^>]* show="([^"]*)"'
    return [dict(re.findall(field, packet)) for packet in text.split("<packet>")[1:]]


def test_wiresharks_dissector_reads_a_session(fabric):
    target = Target(fabric, "--in-capsule", 2048)  # It reads only capsules of one packet.
    session = ("nvme-initiator", "--keep-alive", 60000, "node2", "verify")
    packets = dissect(captured(fabric, lambda: fabric.run("node1", *session)))

    def rows(*names):
        """The numbers in these fields, for each packet that has them all."""
        whole = (packet for packet in packets if packet.keys() >= set(names))
        return [tuple(int(packet[name], 0) for name in names) for packet in whole]

    def under(prefix, names):
        return rows(*(f"{prefix}.{name}" for name in names.split()))

    assert under("rdma.cm.req", "qid hrqsize hsqsize") == [(0, 32, 31), (1, 16, 15), (2, 16, 15)]
    assert rows("rdma.cm.rsp.crqsize") == [(32,), (16,), (16,)]
    connects = under("fabrics.cmd.connect", "qid sqsize kato")
    assert connects == [(0, 31, 60000), (1, 15, 0), (2, 15, 0)]
    assert under("fabrics.prop_get.ccap", "mqes css") == [(127, 1)]
    assert under("fabrics.prop_get_set.cc", "en shn iosqes iocqes") == [(1, 0, 6, 4), (1, 1, 6, 4)]
    assert under("fabrics.prop_get_set.csts", "rdy shst") == [(1, 0), (1, 2)]
    controller = "cntlid mdts kas nn vwc.cp sgls.kdbs sgls.offs nvmeof.ioccsz nvmeof.iorcsz"
    assert under("cmd.identify.ctrl", controller) == [(1, 5, 1, 1, 1, 1, 1, (64 + 2048) // 16, 1)]
    assert under("cmd.identify.ns", "nsze lbaf") == [(BLOCKS, 9 << 16)]
    assert rows("cqe.dword0.set_features.nq.nsqa") == [(1,)]
    for name in ("fabrics.cmd.connect.data.subnqn", "cmd.identify.ctrl.subnqn"):
        assert {packet[name] for packet in packets if name in packet} == {SUBSYSTEM.decode()}

    # Writes, and then reads, cover the namespace, and only small writes travel in their capsules.
    transfers = under("cmd", "opc slba nlb sgl1.len sgl.type sgl.subtype")
    for wanted in (WRITE, READ):
        extents = (
            range(lba, lba + count) for opcode, lba, count, *_ in transfers if opcode == wanted
        )
        assert sorted(block for extent in extents for block in extent) == list(range(BLOCKS))
    assert all(length == count * 512 for _, _, count, length, *_ in transfers)
    ways = {(opcode, length <= 2048, *kind) for opcode, _, _, length, *kind in transfers}
    assert ways == {
        (WRITE, True, 0, 1),
        (WRITE, False, 4, 0),
        (READ, True, 4, 0),
        (READ, False, 4, 0),
    }

    commands = rows("rdma.cmd.qid", "cmd.opc")
    assert {opcode for qid, opcode in commands if qid == 0} == {IDENTIFY, SET_FEATURES, KEEP_ALIVE}
    assert {opcode for qid, opcode in commands if qid != 0} == {WRITE, READ, FLUSH}
    sent = Counter(qid for qid, _ in commands + rows("rdma.cmd.qid", "fabrics.cmd.fctype"))
    for qid, size, _ in connects:
        answers = [rest for queue, *rest in under("cqe", "sqid sqhd status") if queue == qid]
        assert answers == [[(n + 1) % (size + 1), 0] for n in range(sent[qid])]
    assert target.file.read_bytes() == contents_after(1)
