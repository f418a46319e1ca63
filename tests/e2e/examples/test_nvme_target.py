"""The example NVMe over Fabrics target, as a host that is not its own initiator sees it."""

import os
import signal
import struct
import time
from pathlib import Path

import pytest
from harness import wait_until
from nvme_host import (
    CAP,
    CC,
    CSTS,
    ENABLED,
    FLUSH,
    GET_FEATURES,
    IDENTIFY,
    KEEP_ALIVE,
    READ,
    SET_FEATURES,
    VS,
    WRITE,
    Host,
    command,
    connect,
    get_property,
    in_capsule,
    keyed,
    set_property,
    transfer,
)
from test_nvme import BLOCKS, Target

BLOCK = bytes(range(256)) * 2
INVALID_OPCODE, INVALID_FIELD, INVALID_NAMESPACE, SEQUENCE_ERROR = 0x01, 0x02, 0x0B, 0x0C
SGL_LENGTH, SGL_TYPE, SGL_OFFSET, LBA_OUT_OF_RANGE = 0x0F, 0x11, 0x16, 0x80
INVALID_PARAMETER, IN_DATA = 0x182, 1 << 16


@pytest.fixture
def target(start_sanitized_fabric):
    return Target(start_sanitized_fabric("pair"))


@pytest.fixture
def host(target):
    return Host(target.fabric)


def expect_statuses(queue, *cases):
    for number, (capsule, status) in enumerate(cases):
        response = queue.execute(capsule)
        assert (number, response.status, response.do_not_retry) == (number, status, status != 0)


def test_bad_private_data_is_rejected_with_its_reason(host):
    for fields, status in [
        ({"recfmt": 1}, 2),
        ({"qid": 9}, 3),
        ({"hsqsize": 0}, 4),
        ({"hsqsize": 128, "hrqsize": 129}, 4),
        ({"hrqsize": 6}, 5),
        ({"reads": 0}, 7),
    ]:
        assert host.request(**fields)[1:] == ("rejected", status), fields
    answers = [host.request(hsqsize=1)[1:] for _ in range(65)]
    assert answers == [("accepted", 2)] * 64 + [("rejected", 6)]


def test_connect_points_at_the_invalid_parameter(host):
    admin, _ = host.associate()
    admin_cases = [
        (connect(subsystem=b"nqn.other"), IN_DATA | 256),
        (connect(subsystem=b"n" * 256), IN_DATA | 256),
        (connect(host=b"n" * 256), IN_DATA | 512),
        (connect(controller=1), IN_DATA | 16),
        (connect(qid=1), 42),
        (connect(size=1), 44),
        (connect(size=9), 44),
        (connect(keep_alive=0), 48),
    ]
    io_cases = [
        (connect(2, admin.controller + 1), IN_DATA | 16),
        (connect(2, admin.controller, host=b"nqn.other"), IN_DATA | 512),
        (connect(2, admin.controller, host_id=b"2" * 16), IN_DATA | 0),
    ]
    for queue, cases in ((host.open(), admin_cases), (host.open(2), io_cases)):
        for capsule, place in cases:
            response = queue.execute(capsule)
            assert (response.status, response.result) == (INVALID_PARAMETER, place)
    expect_statuses(host.open(), (connect(recfmt=1), 0x180))


def test_commands_out_of_order_and_reset(host):
    admin, io = host.open(), host.open(1)
    expect_statuses(
        admin, (get_property(VS), SEQUENCE_ERROR), (command(KEEP_ALIVE), SEQUENCE_ERROR)
    )
    controller = admin.succeed(connect())
    expect_statuses(admin, (connect(), SEQUENCE_ERROR), (command(KEEP_ALIVE), SEQUENCE_ERROR))
    expect_statuses(io, (connect(1, controller), SEQUENCE_ERROR))
    assert admin.succeed(get_property(CSTS)) == 0

    admin.succeed(set_property(CC, ENABLED))
    assert admin.succeed(get_property(CSTS)) == 1
    assert admin.succeed(command(SET_FEATURES, 7, 99 << 16 | 99)) == 7 << 16 | 7
    assert admin.succeed(command(SET_FEATURES, 7, 0)) == 0
    expect_statuses(io, (command(FLUSH, nsid=1), SEQUENCE_ERROR), (connect(1, controller), 0))
    expect_statuses(host.open(1), (connect(1, controller), SEQUENCE_ERROR))
    expect_statuses(host.open(2), (connect(2, controller), INVALID_PARAMETER))
    expect_statuses(admin, (command(SET_FEATURES, 7, 0), SEQUENCE_ERROR))

    admin.succeed(set_property(CC, 0))
    assert io.receive() is None
    assert admin.succeed(get_property(CSTS)) == 0


def test_bad_commands_get_their_status_and_change_nothing(target, host):
    admin, io = host.associate()
    page, block = admin.window(4096), io.window(512)
    expect_statuses(
        admin,
        (command(0xC0), INVALID_OPCODE),
        (command(0x7F, nsid=0x40), INVALID_OPCODE),
        (get_property(CAP), INVALID_FIELD),
        (get_property(VS, wide=True), INVALID_FIELD),
        (get_property(0x30), INVALID_FIELD),
        (set_property(CSTS, 0), INVALID_FIELD),
        (command(IDENTIFY, 0x7E, sgl=page), INVALID_FIELD),
        (command(IDENTIFY, 0, nsid=2, sgl=page), INVALID_NAMESPACE),
        (command(IDENTIFY, 1, sgl=admin.window(512)), SGL_LENGTH),
        (command(GET_FEATURES, 7, sgl=page), SGL_LENGTH),
        (command(SET_FEATURES, 0x7E), INVALID_FIELD),
        (command(SET_FEATURES, 7, 0xFFFF), INVALID_FIELD),
        (command(SET_FEATURES, 1 << 31 | 0x0F, 1000), 0x10D),
        (command(SET_FEATURES, 0x0F, 0), 0x1A),
    )
    expect_statuses(
        io,
        (command(0x80, nsid=1), INVALID_OPCODE),
        (get_property(VS), INVALID_OPCODE),
        (command(FLUSH, nsid=2), INVALID_NAMESPACE),
        (transfer(WRITE, 0, 1, nsid=0, data=BLOCK), INVALID_NAMESPACE),
        (transfer(WRITE, BLOCKS, 1, data=BLOCK), LBA_OUT_OF_RANGE),
        (transfer(WRITE, BLOCKS - 1, 2, data=BLOCK * 2), LBA_OUT_OF_RANGE),
        (transfer(WRITE, 2**64 - 1, 2, data=BLOCK * 2), LBA_OUT_OF_RANGE),
        (transfer(WRITE, 0, 2, data=BLOCK), SGL_LENGTH),
        (transfer(WRITE, 0, 1), SGL_LENGTH),
        (transfer(WRITE, 0, 2, sgl=in_capsule(1024), data=BLOCK), SGL_LENGTH),
        (transfer(WRITE, 0, 1, sgl=in_capsule(512, 2**64 - 512), data=BLOCK), SGL_OFFSET),
        (transfer(WRITE, 0, 1, sgl=keyed(kind=0x20)), SGL_TYPE),
        (transfer(WRITE, 0, 1, data=BLOCK, flags=0x00), INVALID_FIELD),
        (transfer(WRITE, 0, 1, data=BLOCK, flags=0x41), INVALID_FIELD),
        (transfer(READ, 0, 1, data=BLOCK), SGL_TYPE),
        (transfer(READ, 0, 257, sgl=keyed(length=257 * 512)), INVALID_FIELD),
        (transfer(READ, BLOCKS - 1, 1, sgl=block), 0),
    )
    assert target.file.read_bytes() == bytes(BLOCKS * 512)
    os.truncate(target.file, 512)
    expect_statuses(io, (transfer(READ, 1, 1, sgl=block), 0x281))


def test_data_moves_by_each_kind_of_sgl_and_the_head_wraps(target, host):
    admin, io = host.associate()
    assert [io.execute(command(FLUSH, nsid=1)).head for _ in range(8)] == [2, 3, 4, 5, 6, 7, 0, 1]
    admin.succeed(command(IDENTIFY, 2, sgl=admin.window(4096)))
    assert admin.data(4096) == b"\1".ljust(4096, b"\0")

    fetched = os.urandom(8192)
    io.order("put", data=fetched)
    io.succeed(transfer(WRITE, 1, 1, sgl=in_capsule(512, 16), data=bytes(16) + BLOCK))
    io.succeed(transfer(WRITE, 2, 16, control=1 << 14, sgl=io.window(8192)))
    expected = bytes(512) + BLOCK + fetched + bytes(512)
    assert target.file.read_bytes().startswith(expected)

    once = io.window(len(expected), kind=0x4F)
    response = io.execute(transfer(READ, 0, 19, sgl=once))
    assert (response.status, response.invalidated_key) == (0, *struct.unpack_from("<I", once, 11))
    assert io.data(len(expected)) == expected
    # The key is now dead, and a transport error ends the whole association.
    assert io.execute(transfer(READ, 0, 19, sgl=once)) is None
    assert admin.receive() is None


@pytest.mark.parametrize("size", [63, 64 + 4097])
def test_a_capsule_of_a_wrong_size_ends_its_association_alone(host, size):
    (admin, io), (_, other) = host.associate(), host.associate()
    assert io.execute(bytes(size)) is None
    assert admin.receive() is None
    other.succeed(command(FLUSH, nsid=1))


@pytest.mark.parametrize("given_up", [False, True], ids=["in-time", "stale"])
def test_a_write_that_waits_in_a_stalled_target_lands_only_in_time(target, host, given_up):
    admin, io = host.associate()
    keep_alive_s = 0.2
    if given_up:
        admin.execute(command(SET_FEATURES, 0x0F, int(keep_alive_s * 1000)))
    os.kill(target.pid, signal.SIGSTOP)
    wait_until(lambda: ") T " in Path(f"/proc/{target.pid}/stat").read_text(), "the target to stop")
    io.send(transfer(WRITE, 0, 1, data=BLOCK))
    if given_up:
        time.sleep(2 * keep_alive_s)  # A host's duty before it writes there again.
    os.kill(target.pid, signal.SIGCONT)

    assert (io.receive() is None) == given_up
    assert target.file.read_bytes()[:512] == (bytes(512) if given_up else BLOCK)
    assert ("keep-alive timeout" in target.process.stderr) == given_up
