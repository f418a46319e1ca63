"""A host's /sys and /dev, as tools and programs in several languages see them."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ADAPTER = "/sys/class/infiniband/mlx5_0"
PORT = f"{ADAPTER}/ports/1"
PCI = "/sys/devices/pci7700:01/7700:01:00.0"

# Model: part number, then the rate on InfiniBand and on Ethernet, then PCIe's GT/s.
MODELS = {
    "connectx-5": (4119, "100 Gb/sec (4X EDR)", "100 Gb/sec (4X EDR)", 8),
    "connectx-6": (4123, "200 Gb/sec (4X HDR)", "200 Gb/sec (4X HDR)", 16),
    "connectx-6-dx": (4125, None, "200 Gb/sec (4X HDR)", 16),
    "connectx-7": (4129, "400 Gb/sec (4X NDR)", "400 Gb/sec (4X NDR)", 32),
    "connectx-8": (4131, "800 Gb/sec (4X XDR)", "400 Gb/sec (4X NDR)", 64),
    "connectx-9": (4133, "800 Gb/sec (4X XDR)", "800 Gb/sec (4X XDR)", 64),
    "bluefield-3": (41692, "400 Gb/sec (4X NDR)", "400 Gb/sec (4X NDR)", 32),
}
CARDS = [
    (model, layer, part, rate, pcie)
    for model, (part, *rates, pcie) in MODELS.items()
    for layer, rate in zip(("InfiniBand", "Ethernet"), rates, strict=True)
    if rate
]

CXX = r"""
#include <filesystem>
#include <fstream>
#include <iostream>
namespace fs = std::filesystem;

int main()
{
    for (const auto &adapter : fs::directory_iterator("/sys/class/infiniband")) {
        std::cout << fs::canonical(adapter.path() / "device").string() << "\n";
        for (const auto &entry : fs::recursive_directory_iterator(adapter))
            if (entry.path().filename() == "lid" && entry.is_regular_file())
                std::cout << std::ifstream(entry.path()).rdbuf();
    }
    std::cout << fs::is_character_file("/dev/infiniband/uverbs0") << "\n";
}
"""


# Takes seeded random ways through links and dots. Python's realpath reads one link at a time.
WANDER = """
import ctypes, os, random
libc = ctypes.CDLL(None)
libc.realpath.restype = ctypes.c_char_p
random.seed(1)
for _ in range(300):
    os.chdir(random.choice(["/sys/class/infiniband", "/sys/class/net/ib0"]))
    path = random.choice([".", os.getcwd()])
    for _ in range(random.randrange(12)):
        names = sorted(os.listdir(path)) if os.path.isdir(path) else []
        ours = [name for name in names if "7700" in os.path.realpath(f"{path}/{name}")]
        path += "/" + random.choice([*ours, "..", ".", ""]) if names else ""
    expected = os.path.realpath(path, strict=True)
    assert libc.realpath(path.encode(), None).decode() == expected, path
    assert os.path.samefile(path, expected), path
    print(expected)
"""


def shell(fabric, script, program="sh"):
    return fabric.run("node2", program, "-ec", script).stdout.splitlines()


def fields(text):
    pairs = (line.partition(":") for line in text.splitlines())
    return {name.strip(): value.strip() for name, _, value in pairs}


def needs(program, package):
    if not shutil.which(program, path="/usr/bin:/usr/sbin"):
        pytest.skip(f"needs {program}, from the package {package}")


@pytest.mark.parametrize(("model", "layer", "part", "rate", "pcie"), CARDS)
def test_ibstat_and_ibstatus_show_the_card(sandbox, model, layer, part, rate, pcie):
    needs("ibstat", "infiniband-diags")
    script = f"ibstat; ibstatus; cd {ADAPTER}/device; grep . vendor device current_link_speed"
    options = ("--adapter", model, "--link-layer", layer.lower(), "--host", "node2")
    shown = fields(sandbox.run("verbena", "run", *options, "sh", "-ec", script).stdout)
    infiniband = layer == "InfiniBand"
    expected = {
        "CA type": f"MT{part}",
        "Node GUID": "0x0002c90300000002",
        "State": "Active",
        "Physical state": "LinkUp",
        "Rate": rate.split()[0],
        "Base lid": "3" if infiniband else "0",
        "SM lid": "1" if infiniband else "0",
        "Port GUID": "0x0002c90300000002" if infiniband else "0x0202c9fffe000002",
        "Link layer": layer,
        "rate": rate,
        "state": "4: ACTIVE",
        "vendor": "0x15b3",
        "device": f"{part:#06x}",
        "current_link_speed": f"{pcie}.0 GT/s PCIe",
    }
    assert {name: shown[name] for name in expected} == expected
    assert "Verbena" in shown["Firmware version"]


@pytest.mark.parametrize(
    ("layer", "particular"), [("infiniband", {"lid": 3}), ("ethernet", {"netdev": "ib0"})]
)
def test_rdma_netlink_agrees_with_sysfs(start_fabric, layer, particular):
    fabric = start_fabric("--link-layer", layer)
    (device,), (link,) = map(json.loads, shell(fabric, "rdma -j dev; rdma -j link"))
    assert [device["fw"], device["node_guid"]] == shell(
        fabric, f"cd {ADAPTER}; cat fw_ver node_guid"
    )
    expected = {"ifname": "mlx5_0", "port": 1, "state": "ACTIVE", **particular}
    assert {name: link[name] for name in expected} == expected
    refused = fabric.run("node2", "rdma", "resource", check=False)
    assert "Operation not supported" in refused.stderr


@pytest.mark.parametrize("layer", ["infiniband", "ethernet"])
@pytest.mark.parametrize(
    ("command", "package", "line"),
    [
        (["ucx_info", "-d"], "ucx-utils", "System device: mlx5_0"),
        (["fi_info", "-p", "verbs"], "libfabric-bin", "domain: mlx5_0"),
    ],
)
def test_middleware_finds_the_adapter(sandbox, layer, command, package, line):
    needs(command[0], package)
    found = sandbox.run("verbena", "run", "--link-layer", layer, *command)
    assert line in found.stdout
    assert not re.search("ERROR|WARN", found.stdout + found.stderr)


def test_the_gid_table_of_a_roce_card(start_fabric):
    fabric = start_fabric("--link-layer", "ethernet")
    a, b, c, d = map(int, fabric.addresses["node2"].split("."))
    script = f"""
        cd {PORT}; ls gids | wc -l; cat gids/3 gids/4 gid_attrs/types/[0-3] gid_attrs/ndevs/3
        cat gid_attrs/types/4 2>&1 || true
    """
    assert shell(fabric, script) == [
        "255",
        "0000:" * 5 + f"ffff:{a:02x}{b:02x}:{c:02x}{d:02x}",
        "0000:" * 7 + "0000",
        *["IB/RoCE v1", "RoCE v2"] * 2,
        "ib0",
        "cat: gid_attrs/types/4: Invalid argument",
    ]


def test_links_lead_where_the_kernels_do(fabric):
    links = {
        ADAPTER: f"{PCI}/infiniband/mlx5_0",
        f"{ADAPTER}/device": PCI,
        f"{ADAPTER}/device/driver": "/sys/bus/pci/drivers/mlx5_core",
        f"{ADAPTER}/subsystem/..": "/sys/class",
        "/sys/class/infiniband_verbs/uverbs0/device": PCI,
        "/sys/class/net/ib0/../..": PCI,
        "/sys//bus/./pci/devices/7700:01:00.0": PCI,
    }
    for resolver in (
        "readlink -e",
        "python3 -c 'import os, sys; print(os.path.realpath(sys.argv[1]))'",
    ):
        script = "\n".join(f"{resolver} {link}" for link in links)
        assert shell(fabric, script) == list(links.values())
    assert shell(fabric, f"readlink {ADAPTER}/device") == ["../../../7700:01:00.0"]


def test_random_paths_resolve_as_they_do_link_by_link(fabric):
    reached = set(fabric.run("node2", "python3", "-c", WANDER).stdout.split())
    assert "/sys/class" in reached
    assert len([path for path in reached if path.startswith(PCI)]) > 20


@pytest.mark.parametrize("program", ["sh", "bash"])
def test_a_shell_moves_in_and_out(fabric, program):
    script = """
        cd /sys/class; echo infiniband/*/ports/*; cd -P infiniband/mlx5_0; /bin/pwd
        read -r name <node_desc; echo $name; cat ../../net/ib0/operstate
        cd -P ../../../..; /bin/pwd; test -d system/cpu
    """
    assert shell(fabric, script, program) == [
        "infiniband/mlx5_0/ports/1",
        f"{PCI}/infiniband/mlx5_0",
        "node2 mlx5_0",
        "up",
        "/sys/devices",
    ]


def test_the_machines_folders_gain_entries(fabric):
    for folder, added in [("/sys/class", "infiniband"), ("/sys/devices", "pci7700:01")]:
        listed = shell(fabric, f"ls {folder}")
        assert listed.count(added) == 1
        assert {name for name in os.listdir(folder) if "infiniband" not in name} < set(listed)


def test_devices_are_character_devices(fabric):
    script = """
        find /dev -maxdepth 2 -path '/dev/infiniband/*' -type c -readable -writable | sort
        stat -c '%A %Hr:%Lr' /dev/infiniband/uverbs0; cat /sys/class/infiniband_verbs/uverbs0/dev
        test -c /dev/stdin </dev/infiniband/rdma_cm
    """
    assert shell(fabric, script) == [
        "/dev/infiniband/issm0",
        "/dev/infiniband/rdma_cm",
        "/dev/infiniband/umad0",
        "/dev/infiniband/uverbs0",
        "crw-rw-rw- 231:192",
        "231:192",
    ]


def test_every_file_can_be_listed_and_read(fabric):
    listing = fabric.run("node2", "ls", "-lR", PCI, "/dev/infiniband")
    assert (listing.stderr, "-r--r--r-- 1 root root 4096" in listing.stdout) == ("", True)
    files = shell(fabric, f"find {PCI} -type f ! -path '*/gid_attrs/*'")
    assert f"{PCI}/infiniband/mlx5_0/ports/1/pkeys/127" in files
    assert fabric.run("node2", "grep", "-la", ".", *files).stdout.split() == files
    assert shell(fabric, f"find -L {ADAPTER}/device -maxdepth 1 -type l") == []


def test_files_can_be_copied_but_not_changed(sandbox, fabric):
    folder = sandbox.folder("copy")
    shell(fabric, f"cp {PORT}/lid {folder}")
    assert (folder / "lid").read_text() == "0x3\n"
    for name in ("lid", "new"):
        refused = fabric.run("node2", "sh", "-c", f"echo 1 >{PORT}/{name}", check=False)
        assert "Permission denied" in refused.stderr
    missing = fabric.run(
        "node2", "cat", "/sys/class/infiniband/mlx5_1/../mlx5_0/fw_ver", check=False
    )
    assert "No such file" in missing.stderr


def test_python_reads_from_many_threads_and_children(fabric):
    script = """if True:
        from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
        from pathlib import Path

        def read(_):
            (path,) = Path("/sys/class").glob("infiniband/*/ports/1/lid")
            return path.read_text()

        for pool in ProcessPoolExecutor, ThreadPoolExecutor:
            with pool(4) as workers:
                print(set(workers.map(read, range(40))))
        print([entry.is_char_device() for entry in Path("/dev/infiniband").iterdir()])
    """
    assert fabric.run("node2", "python3", "-c", script).stdout.splitlines() == [
        r"{'0x3\n'}",
        r"{'0x3\n'}",
        "[True, True, True, True]",
    ]


def test_cxx_reads_the_tree(sandbox, fabric):
    needs("g++", "g++")
    program = sandbox.folder("cxx") / "walk"
    command = ["g++", "-std=c++17", "-xc++", "-", "-o", program]
    subprocess.run(command, input=CXX, text=True, check=True)
    assert fabric.run("node2", program).stdout.split() == [PCI, "0x3", "1"]


def test_counters_are_live_and_count_words(fabric):
    names = ("port_xmit_data", "port_rcv_data", "port_xmit_packets", "port_rcv_packets")
    script = f"cd {PORT}/counters; cat {' '.join(names)}"
    assert shell(fabric, script) == ["0"] * 4
    exchange = ("ibv_rc_pingpong", "--size", "8192", "--iters", "10")
    server = fabric.serve("node1", 18515, *exchange)
    fabric.run("node2", *exchange, "node1")
    server.wait()
    port = fabric.counters("node2")
    assert port["sent_bytes"] >= 81920
    assert list(map(int, shell(fabric, script))) == [
        port["sent_bytes"] // 4,
        port["received_bytes"] // 4,
        port["sent_packets"],
        port["received_packets"],
    ]


def test_a_tree_is_made_on_first_use_and_holds_no_data(sandbox, fabric):
    (folder,) = sandbox.runtime.glob(f"*/{fabric.name}")
    fabric.run("node1", "hostname")
    shell(fabric, f"cat {PORT}/pkeys/*")
    (tree,) = folder.glob("host-*")
    assert tree.name == "host-node2"
    files = [Path(parent, name) for parent, _, names in os.walk(tree) for name in names]
    assert {path.lstat().st_size for path in files if not path.is_symlink()} == {0}


def test_a_tree_left_half_made_is_finished(sandbox, fabric):
    shell(fabric, f"ls {PORT}")
    (tree,) = sandbox.runtime.glob(f"*/{fabric.name}/host-node2")
    (tree / "complete").unlink()
    shutil.rmtree(f"{tree}{PCI}/infiniband/mlx5_0/ports")
    assert shell(fabric, f"cat {PORT}/lid") == ["0x3"]


def test_a_tree_that_cannot_be_made_is_explained(sandbox, fabric):
    (folder,) = sandbox.runtime.glob(f"*/{fabric.name}")
    (folder / "host-node2").touch()
    failed = fabric.run("node2", "cat", f"{PORT}/lid", check=False)
    assert failed.returncode == 1
    assert "cannot make the sysfs of node2" in failed.stderr


def test_a_host_can_walk_and_remove_its_own_fabric(sandbox, fabric):
    (folder,) = sandbox.runtime.glob(f"*/{fabric.name}")
    daemon = fabric.status()["daemon_pid"]
    assert len(shell(fabric, f"cat {PORT}/lid; find {folder} -name lid")) == 2
    shell(fabric, f"kill -KILL {daemon}; verbena down")
    assert not folder.exists()
