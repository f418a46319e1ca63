"""`verbena check`: no finding on a sound fabric, and exactly one for each fault."""

import json
import random
import re
import shutil

import pytest
from cabling import TWO_SPINES, fabric_file, save, verbena
from harness import REPOSITORY

REAL = REPOSITORY.parent / "shared/data/topologies"
RING = ", ".join(f"node{n}/mlx5_0 ring{n}/1, ring{n}/2 ring{n % 5 + 1}/3" for n in range(1, 6))


@pytest.fixture
def check(sandbox):
    def findings(*words):
        result = sandbox.run("verbena", "check", "--json", *words, check=False)
        assert result.returncode in (0, 1), result.describe()
        report = json.loads(result.stdout)
        assert (report["version"], result.returncode) == (1, bool(report["findings"]))
        assert all(finding["fix"] and finding["ports"] for finding in report["findings"])
        return report["findings"]

    return findings


class Plan:
    """A planned fabric's file, and edits to its text."""

    def __init__(self, sandbox, words):
        self.sandbox = sandbox
        self.text = sandbox.run("verbena", "plan", "--system", *words.split(), "-o", "-").stdout
        self.original = self.path

    @property
    def path(self):
        return save(self.sandbox, "plan.yaml", self.text)

    @property
    def links(self):
        return re.findall(r"from: (\S+), to: ([^\s,}]+)", self.text)

    def edit(self, pattern, replacement, count=1):
        self.text, edits = re.subn(pattern, replacement, self.text, count=count)
        assert edits > 0, pattern

    def cut(self, port):
        self.edit(rf"  - {{from: {port},.*\n", "", count=0)

    def swap(self, one, other):
        """The far ends of the cables from two ports."""
        peers = dict(self.links)
        for port, peer in ((one, peers[other]), (other, peers[one])):
            self.edit(rf"from: {port}, to: [^\s,}}]+", f"from: {port}, to: {peer}")

    def set_link(self, port, setting):
        self.edit(rf"(from: {port},.*)}}", rf"\1, {setting}}}", count=0)


def summary(findings):
    return [(finding["kind"], finding["count"]) for finding in findings]


def loss(finding):
    return finding["cost"]["all_reduce_loss"]


def test_two_swapped_cables_and_a_wrong_switch_among_1024_gpus(sandbox, check):
    plan = Plan(sandbox, "dgx-b300 --gpus 1024")
    assert check(plan.path) == []
    plan.swap("node5/mlx5_0", "node5/mlx5_1")
    plan.edit("leaf3, model: quantum-x800", "leaf3, model: quantum-2")
    swapped = {"node5/mlx5_0", "node5/mlx5_1", "leaf1/5", "leaf2/5"}

    switch, cables = findings = check(plan.path)
    assert summary(findings) == [("slow-port", 72), ("wrong-rail", 2)]
    assert switch["title"] == "800G adapters on 400G switch ports"
    assert re.match(r"Replace leaf3 .* quantum-x800", switch["fix"])
    assert set(cables["ports"]) == swapped
    assert cables["items"][0]["detail"].endswith("belongs on leaf1/5")
    # One rail at half its rate holds all rings back; the spines have room for two stray cables.
    assert 0.3 < loss(switch) <= 0.5
    assert loss(cables) < 0.01

    hardware, cables = findings = check(plan.path, "--against", plan.original)
    assert summary(findings) == [("plan-hardware", 1), ("plan-cable", 2)]
    assert (set(cables["ports"]), loss(hardware)) == (swapped, loss(switch))
    text = sandbox.run("verbena", "check", plan.path, check=False).stdout
    assert f"Cost: {loss(switch):.1%} of an all-reduce" in text
    assert "node5/mlx5_1 goes to leaf1/5, which serves rail 0" in text


def test_sound_presets(check):
    for preset in (
        "pair",
        "star:1",
        "star:200",
        "fat-tree:4",
        "fat-tree:6",
        "dgx-h100:1",
        "dgx-a100:45",
    ):
        assert check(preset) == [], preset
    assert check("dgx-b300:70", "--link-layer", "ethernet") == []
    assert check(REPOSITORY / "examples/fabrics/dragonfly.yaml") == []


def test_every_plan_is_sound(sandbox, check):
    chance = random.Random(7)
    orders = ["dgx-h100 --nodes 31", "dgx-b200 --nodes 257", "gb200-nvl72 --nodes 9"]
    for _ in range(16):
        system = chance.choice(("dgx-a100", "dgx-h100", "hgx-b200", "dgx-b300", "gb200-nvl72"))
        nodes = chance.randint(1, 8 if system == "gb200-nvl72" else 80)
        ratio, layer = (
            chance.choice((1, 1, 1.5, 2, 3, 4)),
            chance.choice(("infiniband", "ethernet")),
        )
        orders.append(f"{system} --nodes {nodes} --oversubscription {ratio} --link-layer {layer}")
    for order in orders:
        plan = Plan(sandbox, order).original
        assert check(plan, "--against", plan) == [], order


CARD = r"(name: mlx5_3, model: )connectx-7, rail: 3"
# The edit; then the finding's kind and count, a port that it names, and the range of its cost.
FAULTS = {
    "narrow link": (
        lambda p: p.set_link("node2/mlx5_1", "width: 1x"),
        "slow-link",
        1,
        "leaf2/2",
        (0.65, 0.75),
    ),
    "every link slow": (
        lambda p: p.set_link(r"\S+", "speed: HDR"),
        "slow-link",
        None,
        "spine1/1",
        (0.3, 0.5),
    ),
    "old card": (
        lambda p: p.edit(CARD, r"\1connectx-6, rail: 3"),
        "mixed-generations",
        1,
        "node1/mlx5_3",
        (0.3, 0.55),
    ),
    "old DPU": (
        lambda p: p.edit("bluefield-3", "bluefield-3, device_id: 0xa2d6"),
        "mixed-generations",
        1,
        "node1/mlx5_8",
        None,
    ),
    "old slot": (
        lambda p: p.edit(CARD, r"\g<0>, pcie_generation: 4"),
        "pcie-slot",
        1,
        "node1/mlx5_3",
        (0.4, 0.5),
    ),
    "narrow slot": (
        lambda p: p.edit(CARD, r"\g<0>, pcie_lanes: 4"),
        "pcie-slot",
        1,
        "node1/mlx5_3",
        (0.65, 0.75),
    ),
    "Ethernet card": (
        lambda p: p.edit(CARD, r"\1connectx-6-dx, rail: 3"),
        "ethernet-only",
        1,
        "leaf4/1",
        (0.3, 0.55),
    ),
    "old spine": (
        lambda p: p.edit(" spine2, model: quantum-2", " spine2, model: quantum"),
        "slow-switch",
        64,
        "spine2/1",
        (0, 0.1),
    ),
    "all switches old": (
        lambda p: p.edit("quantum-2", "quantum", count=0),
        "slow-port",
        400,
        "leaf1/1",
        (0.3, 0.5),
    ),
    "lost uplink": (lambda p: p.cut("leaf3/38"), "missing-uplinks", 1, "leaf3/38", (0, 0.1)),
    "crossed uplinks": (
        lambda p: p.swap("leaf1/33", "leaf2/64"),
        "uneven-uplinks",
        4,
        "leaf1/33",
        (0, 0.1),
    ),
    "lost host": (lambda p: p.cut(r"node7/\S+"), "unreachable-host", 1, "node7/mlx5_0", (1, 1)),
    "lost cable": (
        lambda p: p.cut("node7/mlx5_2"),
        "unreachable-adapter",
        1,
        "node7/mlx5_2",
        (0.3, 0.55),
    ),
    "lost leaf": (lambda p: p.cut(r"leaf9/\d+"), "unreachable-adapter", 8, "leaf9/1", (1, 1)),
    "small MTU": (
        lambda p: p.edit(CARD, r"\g<0>, mtu: 256"),
        "mtu-mismatch",
        1,
        "node1/mlx5_3",
        (0.01, 0.2),
    ),
    "long cable": (
        lambda p: p.set_link("node1/mlx5_0", "length: 2km"),
        "short-buffer",
        1,
        "leaf1/1",
        (0.8, 0.9),
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_one_fault_is_one_finding(sandbox, check, fault):
    damage, kind, count, port, cost = FAULTS[fault]
    plan = Plan(sandbox, "dgx-b200 --nodes 40")
    damage(plan)
    findings = check(plan.path)
    assert summary(findings) == [(kind, count or len(plan.links))]
    assert port in findings[0]["ports"]
    assert findings[0]["cost"] is None if cost is None else cost[0] <= loss(findings[0]) <= cost[1]


def test_a_cost_is_what_sim_gives_and_the_advised_buffer_ends_it(sandbox, check):
    def busbw(path):
        words = (
            "--workload",
            "all-reduce",
            "--size",
            "1G",
            "--algorithm",
            "ring",
            "--protocol",
            "simple",
        )
        result = sandbox.run("verbena", "sim", path, *words, "--level", "flow", "--json")
        return json.loads(result.stdout)["busbw_GBps"]

    plan = Plan(sandbox, "dgx-h100 --nodes 4")
    plan.set_link("node1/mlx5_0", "length: 1km")
    (finding,) = check(plan.path)
    assert finding["cost"]["busbw_GBps"] == pytest.approx(busbw(plan.path), abs=0.01)
    needed = re.search(r"needs (\d+) KiB", finding["items"][0]["detail"])[1]
    plan.edit("name: leaf1,", f"name: leaf1, buffer: {needed}KiB,")
    assert check(plan.path) == []
    assert loss(finding) == pytest.approx(
        1 - finding["cost"]["busbw_GBps"] / busbw(plan.path), abs=0.01
    )


def test_stray_cables_cost_bandwidth_where_uplinks_are_few(sandbox, check):
    plan = Plan(sandbox, "dgx-h100 --nodes 32 --oversubscription 16")
    for node in (3, 9, 15, 21):
        plan.swap(f"node{node}/mlx5_0", f"node{node}/mlx5_3")
    (finding,) = check(plan.path)
    assert (finding["kind"], finding["count"]) == ("wrong-rail", 8)
    assert loss(finding) > 0.5


@pytest.mark.parametrize("seed", range(8))
def test_every_changed_cable_is_listed_against_the_plan(sandbox, check, seed):
    chance = random.Random(seed)
    plan = Plan(sandbox, "dgx-h100 --nodes 6 --oversubscription 4")
    planned = set(plan.links)
    for _ in range(chance.randint(1, 6)):
        (one, _), (other, _) = chance.sample(plan.links, 2)
        if chance.random() < 0.7:
            plan.swap(one, other)
        else:
            plan.cut(one)
    assert check(plan.path) is not None  # Whatever the damage, the report is whole.
    findings = check(plan.path, "--against", plan.original)
    assert {finding["kind"] for finding in findings} <= {"plan-cable", "plan-missing-cable"}
    assert sum(finding["count"] for finding in findings) == len(planned - set(plan.links))
    named = {port for finding in findings for port in finding["ports"]}
    assert {port for link in set(plan.links) - planned for port in link} <= named


def test_extra_and_absent_hosts_against_the_plan(check):
    (extra,) = check("star:3", "--against", "pair")
    (absent,) = check("pair", "--against", "star:3")
    assert (extra["kind"], absent["kind"]) == ("plan-extra-cable", "plan-missing-cable")
    assert extra["ports"] == absent["ports"] == ["node3/mlx5_0", "leaf1/3"]


def test_single_points_of_failure(sandbox, check):
    assert check(fabric_file(sandbox, TWO_SPINES)) == []
    (switch,) = check(fabric_file(sandbox, TWO_SPINES.replace("spine2/", "spine1/1")))
    (cable,) = check(fabric_file(sandbox, "node1/mlx5_0 a/1, node2/mlx5_0 b/1, a/2 b/2"))
    assert switch["kind"] == cable["kind"] == "single-point-of-failure"
    assert "beside spine1" in switch["fix"]
    assert set(cable["ports"]) == {"a/2", "b/2"}


def test_a_ring_has_a_credit_loop_unless_it_is_routed_up_and_down(sandbox, check, start_fabric):
    ring = fabric_file(sandbox, RING)
    assert summary(check(ring)) == [("credit-loop", 5)]
    assert check(ring, "--routing", "up-down") == []
    assert summary(check("--name", start_fabric(ring, "--routing", "min-hop").name)) == [
        ("credit-loop", 5)
    ]
    assert check("--name", start_fabric(ring).name) == []


def test_a_running_fabric(sandbox, check, start_fabric):
    design = fabric_file(sandbox, TWO_SPINES)
    fabric = start_fabric(design)
    assert check("--name", fabric.name, "--against", design) == []
    verbena(fabric, "link", "degrade", "node1/mlx5_0", "--rate", 100)
    verbena(fabric, "link", "down", "node4/mlx5_0")
    verbena(fabric, "switch", "down", "spine2")
    down, _, slow = findings = check("--name", fabric.name)
    assert summary(findings) == [("link-down", 1), ("switch-off", 2), ("slow-link", 1)]
    assert (down["ports"], loss(down)) == (["node4/mlx5_0", "leaf2/2"], 1)
    assert loss(slow) == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize("tool", ["ibnetdiscover", "iblinkinfo", "iblinkinfo --line"])
def test_the_real_tools_output(sandbox, check, start_fabric, tool):
    plan = Plan(sandbox, "dgx-h100 --nodes 4 --oversubscription 4")
    plan.swap("node2/mlx5_0", "node2/mlx5_3")
    plan.set_link("node3/mlx5_4", "speed: EDR")
    plan.set_link("node4/mlx5_4", "width: 1x")
    output = start_fabric(plan.path).run("node1", *tool.split()).stdout
    survey = save(sandbox, "survey.txt", output)
    findings = check(survey)
    assert sorted(summary(findings)) == [("slow-link", 1), ("slow-link", 1), ("wrong-rail", 2)]
    assert {port for finding in findings for port in finding["ports"] if "mlx5" in port} == {
        "node2/mlx5_0",
        "node2/mlx5_3",
        "node3/mlx5_4",
        "node4/mlx5_4",
    }
    assert summary(check(survey, "--against", plan.original))[2:] == [("plan-cable", 2)]
    assert (
        check(save(sandbox, "saved.txt", "\ufeff\r\n" + output.replace("\n", "\r\n\r\n")))
        == findings
    )


def test_a_real_cluster_has_a_swapped_pair_and_missing_uplinks(sandbox, check):
    if not REAL.exists():
        pytest.skip("the files of real clusters are not in ../shared/data/topologies")
    rails, uplinks = check(shutil.copy(REAL / "ndr-dgx.ibnetdiscover", sandbox.folder("real")))
    assert rails["ports"][::2] == ["b08-p1-dgx-08-c01/mlx5_4", "b08-p1-dgx-08-c01/mlx5_5"]
    # 31 leaves should have 18 uplinks each, and the file has 532.
    counts = [re.search(r"has (\d+) .* have (\d+)", item["detail"]) for item in uplinks["items"]]
    assert sum(int(count[2]) - int(count[1]) for count in counts) == 31 * 18 - 532


def test_bad_input(sandbox):
    cut_short = "Switch: 0x1 leaf1:\n  1  1[  ] ==( 4X 53.125 Gbps Active/ LinkUp)==>  2\n"
    for words, cause in (
        ((save(sandbox, "links.txt", cut_short),), "links.txt:2: expected a LID and a port"),
        (("pair", "--against", "none.yaml"), "none.yaml: cannot read"),
        (("pair", "--name", "lab"), "not both"),
    ):
        result = sandbox.run("verbena", "check", *words, check=False)
        assert (result.returncode, result.stdout) == (2, "")
        assert cause in result.stderr
