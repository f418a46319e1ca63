"""Fabric files and `verbena export`, against real clusters' files, ibsim and Graphviz."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import REPOSITORY

SAMPLES = REPOSITORY / "examples/fabrics"
REAL = REPOSITORY.parent / "shared/data/topologies"


@pytest.fixture
def folder(sandbox):
    """A copy of the samples, where the user may also write."""
    path = sandbox.folder("fabrics")
    for sample in SAMPLES.iterdir():
        shutil.copy(sample, path)
    return path


@pytest.fixture
def export(sandbox, folder):
    return lambda *words, **options: sandbox.run("verbena", "export", *words, cwd=folder, **options)


def copy_real(name, folder):
    if not REAL.exists():
        pytest.skip("the files of real clusters are not in ../shared/data/topologies")
    return shutil.copy(REAL / name, folder)


def cable_ends(text):
    """From ibnetdiscover's output: (node, port, peer, peer's port, rate)."""
    ends = set()
    for line in text.splitlines():
        if header := re.match(r'(?:Switch|Ca|Rt)\s+\d+ "(.+?)"', line):
            node = header[1]
        elif port := re.match(r'\[(\d+)\].*?"(.+?)"\[(\d+)\].* (\d+x\w+)', line):
            ends.add((node, *port.groups()))
    return ends


@pytest.mark.parametrize("name", ["mixed-lab", "qdr-x5", "ndr-dgx"])
def test_a_real_fabric_comes_back_line_for_line_through_yaml(export, folder, name):
    def facts(text):
        records = (re.sub(r"(?m)^#.*", "", record).strip() for record in text.split("\n\n"))
        return sorted(filter(None, records))

    original = copy_real(f"{name}.ibnetdiscover", folder)
    export(original, "-o", "twin.yaml")
    again = export("twin.yaml", "--format", "ibnetdiscover").stdout
    assert facts(again) == facts(Path(original).read_text())


@pytest.mark.parametrize(
    ("name", "switches", "adapters", "cables"),
    [
        ("qdr-x5.topology.conf", 11, 89, 113),
        ("azure-sharp.topology.conf", 113, 128, 240),
        ("azure-tree.topology.conf", 6, 16, 21),
        ("two-switch.net", 2, 4, 6),
    ],
)
def test_real_files_give_their_counts(export, folder, name, switches, adapters, cables):
    text = export(copy_real(name, folder), "--format", "ibnetdiscover").stdout
    assert (text.count("\nSwitch\t"), text.count("\nCa\t")) == (switches, adapters)
    assert len(cable_ends(text)) == 2 * cables


def test_real_slurm_blocks_become_nvlink_domains(export, folder):
    text = export(copy_real("azure-blocks.topology.conf", folder)).stdout
    followers = re.findall(r"nvlink_domain: (\S+)", text)
    assert [followers.count(first) for first in set(followers)] == [17] * 4


@pytest.mark.parametrize("fabric", ["fat-tree:4", "by-hand.yaml", "lab.ibnetdiscover"])
def test_ibsim_runs_the_exported_file(sandbox, export, folder, fabric):
    export(fabric, "-o", "fabric.net")
    text = (folder / "fabric.net").read_text()
    limits = re.search(r"# Run: ibsim (.*) FILE", text)[1].split()
    name = f"verbena-test-{os.getpid()}-{folder.name}"
    where = {"cwd": folder, "env": {"IBSIM_SOCKNAME": name}}
    ibsim = sandbox.start("ibsim", "-n", *limits, "fabric.net", **where)
    try:
        ibsim.wait_for(lambda: f"@{name}:ctl" in Path("/proc/net/unix").read_text(), "its socket")
        found = sandbox.run("ibsim-run", "ibnetdiscover", **where).stdout
    finally:
        ibsim.kill()
    assert cable_ends(found) == cable_ends(text) != set()


def test_graphviz_draws_every_cable(sandbox, export, folder):
    export("dgx-h100:9", "--format", "graphviz", "-o", "drawing")
    drawing = json.loads(sandbox.run("dot", "-Tjson0", folder / "drawing").stdout)
    bundles = [re.fullmatch(r"(?:(\d+) x )?400G", edge["label"]) for edge in drawing["edges"]]
    cables = len(cable_ends(export("dgx-h100:9", "--format", "ibnetdiscover").stdout)) // 2
    assert sum(int(bundle[1] or 1) for bundle in bundles) == cables


def test_slurm_gets_ranges(export):
    assert export("topology.conf", "--format", "slurm").stdout.splitlines()[1:] == [
        "SwitchName=leaf1 Nodes=cn[01-04]",
        "SwitchName=leaf2 Nodes=cn[05-07],login",
        "SwitchName=spine1 Switches=leaf[1-2]",
    ]


def test_programs_see_an_imported_fabric(start_fabric, folder):
    fabric = start_fabric(folder / "lab.ibnetdiscover")
    shown = fabric.run("gpu01", "ibv_devinfo", "-v", "-d", "mlx5_1").stdout
    assert re.search(r"node_guid:\s+0002:c903:00aa:0020", shown)
    assert re.search(r"port_lid:\s+12\n", shown)
    assert re.search(r"active_width:\s+2X", shown)


def test_a_fabric_may_come_through_a_pipe(sandbox):
    piped = sandbox.run("sh", "-c", "verbena export fat-tree:8 | verbena export /dev/stdin")
    assert piped.stdout == sandbox.run("verbena", "export", "fat-tree:8").stdout


def test_partitions_conf_is_found_beside_its_fabric(sandbox, folder):
    (folder / "f.yaml").write_text(
        "version: 1\nhosts: {name: a}\ntopology: {kind: star}\npartitions: partitions.conf\n"
    )
    text = sandbox.run("verbena", "export", folder / "f.yaml").stdout
    assert "{name: storage, pkey: 0x0030, service_level: 1," in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.yaml"], "missing.yaml: cannot read it: No such file"),
        (["fattree:4"], "did you mean 'fat-tree'?"),
        (["/dev/zero"], "binary or UTF-16"),
        (["."], "Is a directory"),
        (["--format", "graphvis"], "did you mean 'graphviz'?"),
        (["--link-layer", "ethernet", "--format", "ibsim"], "this fabric is Ethernet"),
        (["spine-failure.scenario.yaml"], "spine-failure.scenario.yaml:3: unknown key 'faults'"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(export, folder, words, message):
    result = export(*words, "-o", "result", check=False)
    assert result.returncode == 2
    assert message in result.stderr
    assert not list(folder.glob("result*"))


def test_a_failed_write_keeps_the_old_file(export, folder):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    export("pair", "-o", "kept.yaml")
    before = (folder / "kept.yaml").read_text()
    result = export("fat-tree:8", "-o", "kept.yaml", check=False, preexec_fn=limit_files)
    assert result.returncode == 1
    assert "File too large" in result.stderr
    assert [file.read_text() for file in folder.glob("kept*")] == [before]


def test_users_processes_do_not_load_libyaml(sandbox):
    libraries = list((sandbox.root / "lib/verbena").glob("*.so*"))
    needed = subprocess.check_output(["readelf", "--dynamic", *libraries], text=True)
    assert "libc.so" in needed
    assert "yaml" not in needed
