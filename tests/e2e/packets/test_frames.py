"""The packet codec against others' decoders, and against a capture from real adapters."""

import subprocess

import pytest
from captures import ERF, ETHERNET, REAL_CAPTURE, read_erf_capture, write_capture
from harness import BUILD

FRAMINGS = ["infiniband", "infiniband-grh", "roce-v1", "roce-v2-ipv6", "roce-v2-ipv4"]
XRC = 0xA0


def frame_tool(action, framing, frames=()):
    command = [BUILD / "tests/frame-tool", action, str(FRAMINGS.index(framing))]
    lines = "".join(f"{frame.hex()}\n" for frame in frames)
    return subprocess.check_output(command, input=lines, text=True).splitlines()


def samples(framing):
    return [bytes.fromhex(line) for line in frame_tool("samples", framing)]


def expect_tshark_agrees(capture, framing, frames):
    decoded = [
        dict(word.split("=") for word in line.split())
        for line in frame_tool("decode", framing, frames)
    ]
    names = sorted({name for fields in decoded for name in fields if "." in name})
    command = ["tshark", "-r", capture, "-Tfields", "-Eoccurrence=f", "-e_ws.malformed"]
    command += [f"-e{name}" for name in names]
    rows = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).splitlines()
    for frame, ours, row in zip(frames, decoded, rows, strict=True):
        malformed, *values = row.split("\t")
        theirs = dict(zip(names, values, strict=True))
        assert not malformed, ours
        assert ours.pop("verdict") == "0", frame.hex()
        if not framing.startswith("roce"):
            assert ours.pop("vcrc") == frame[-2:].hex()
        # tshark knows no more of an XRC packet than its BTH.
        is_xrc = int(ours["infiniband.bth.opcode"]) >= XRC
        for name, value in ours.items():
            if theirs[name] != value and (theirs[name] or not is_xrc):
                assert int(theirs[name], 0) == int(value), (name, ours)


def test_real_adapters_frames_decode_with_both_crcs():
    if not REAL_CAPTURE.exists():
        pytest.skip(f"there is no {REAL_CAPTURE}")
    frames = list(read_erf_capture(REAL_CAPTURE))
    assert len(frames) == 43
    expect_tshark_agrees(REAL_CAPTURE, "infiniband", frames)


@pytest.mark.parametrize("framing", FRAMINGS)
def test_tshark_reads_every_opcode(tmp_path, framing):
    frames = samples(framing)
    assert len(frames) > 50
    write_capture(tmp_path / "frames.pcap", ETHERNET if "roce" in framing else ERF, frames)
    expect_tshark_agrees(tmp_path / "frames.pcap", framing, frames)


def test_scapy_computes_the_same_icrc():
    from scapy.contrib.roce import BTH
    from scapy.layers.l2 import Ether

    for frame in samples("roce-v2-ipv4"):
        packet = Ether(frame)
        assert packet[BTH].compute_icrc(None) == frame[-4:]
