"""Running `verbena sim`, and the figures that its closed forms are made of."""

import json
import subprocess

from harness import BUILD, REPOSITORY, TIMEOUT_S

VERBENA = BUILD / "bin" / "verbena"
EXAMPLES = REPOSITORY / "examples" / "sim"
LEAF_SPINE = EXAMPLES / "fabrics" / "leaf-spine.yaml"
LEVELS = ["packet", "flow"]
KIB, MIB = 1 << 10, 1 << 20
MTU = 4096
LINK_BYTES_PER_US = 50_000  # 400 Gb/s
# LRH, BTH and both CRCs; or Ethernet with its gap, IP, UDP, BTH and the ICRC.
HEADER_BYTES = {"infiniband": 26, "ethernet": 82}


def run(*words, program=VERBENA):
    """Text is split at its blanks; paths and numbers are not."""
    parts = (word.split() if isinstance(word, str) else [str(word)] for word in words)
    command = [program, "sim", *(part for some in parts for part in some)]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S, check=False)


def simulate(*words, status=0):
    done = run(*words, "--json")
    assert done.returncode == status, done.stderr
    result = json.loads(done.stdout)
    assert status != 0 or result["bytes_delivered"] == result["bytes_sent"]
    return result


def refusal(*words, status=2):
    done = run(*words)
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    return done.stderr


def wire_us(size, link_layer="infiniband"):
    return size / MTU * (MTU + HEADER_BYTES[link_layer]) / LINK_BYTES_PER_US


def write(folder, name, text):
    path = folder / name
    path.write_text(text)
    return path


def scenario(folder, *faults):
    lines = "".join(f"  - {{{fault}}}\n" for fault in faults)
    return write(folder, "faults.yaml", f"version: 1\nfaults:\n{lines}")
