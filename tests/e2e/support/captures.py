"""Making, writing and reading pcap files."""

import signal
import struct
import subprocess

from harness import REPOSITORY

REAL_CAPTURE = REPOSITORY.parent / "shared/data/captures/infiniband.pcap"
ETHERNET, ERF = 1, 197
ERF_HEADER = struct.Struct(">8xBBHxxH")


def fields(capture, *names):
    command = ["tshark", "-r", capture, "-Tfields", "-Eoccurrence=f", *(f"-e{n}" for n in names)]
    output = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
    return [tuple(line.split("\t")) for line in output.splitlines()]


def start_capture(fabric, *options):
    file = fabric.sandbox.folder("capture") / "packets.pcap"
    process = fabric.start("node1", "verbena", "capture", "-w", file, *options)
    process.wait_for(lambda: "Capturing" in process.stderr, "the capture to start")
    return process, file


def captured(fabric, traffic, *options):
    process, file = start_capture(fabric, *options)
    traffic()
    process.popen.send_signal(signal.SIGINT)
    process.wait()
    return file


def write_capture(path, link_type, frames):
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, link_type))
        for frame in frames:
            header = ERF_HEADER.pack(21, 4, ERF_HEADER.size + len(frame), len(frame))
            record = header + frame if link_type == ERF else frame
            file.write(struct.pack("<8xII", len(record), len(record)) + record)


def read_erf_capture(path):
    data, at = path.read_bytes(), 24
    order = "<" if data[0] in (0xD4, 0x4D) else ">"
    while at < len(data):
        (stored,) = struct.unpack_from(f"{order}I", data, at + 8)
        start = at + 16 + ERF_HEADER.size
        yield data[start : start + ERF_HEADER.unpack_from(data, at + 16)[-1]]
        at += 16 + stored
