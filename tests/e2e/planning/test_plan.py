"""`verbena plan` and `verbena compare`."""

import csv
import json
from xml.etree import ElementTree

import pytest

# NVIDIA's SuperPOD reference architectures: nodes; leaves, spines and cores; cables at each level.
SUPERPODS = {
    ("dgx-h100", "infiniband"): [
        (31, 8, 4, 0, 252, 256, 0),
        (63, 16, 8, 0, 508, 512, 0),
        (95, 24, 16, 0, 764, 768, 0),
        (127, 32, 16, 0, 1020, 1024, 0),
    ],
    ("dgx-b200", "infiniband"): [
        (64, 16, 8, 0, 512, 512, 0),
        (128, 32, 16, 0, 1024, 1024, 0),
        (256, 64, 32, 0, 2048, 2048, 0),
        (512, 128, 128, 64, 4096, 4096, 4096),
        (1024, 256, 256, 128, 8192, 8192, 8192),
        (2048, 512, 512, 256, 16384, 16384, 16384),
    ],
    ("dgx-b300", "infiniband"): [
        (72, 8, 4, 0, 576, 576, 0),
        (144, 16, 8, 0, 1152, 1152, 0),
        (288, 32, 18, 0, 2304, 2304, 0),
        (576, 64, 36, 0, 4608, 4608, 0),
        (1296, 144, 72, 0, 10368, 10368, 0),
    ],
    ("dgx-b300", "ethernet"): [
        (64 * n, 16 * n, 8 * n, 0, 512 * n, 512 * n, 0) for n in (1, 2, 4, 8, 16)
    ],
}
SWITCHES = ("leaf_switches", "spine_switches", "core_switches")
CABLES = ("host_cables", "leaf_spine_cables", "spine_core_cables")
PRICES = """version: 1
currency: EUR
parts:
  - {part: quantum-2, price: 1000.50, watts: 700}
  - {part: cable-400g, price: 10, watts: 0}
  - {part: transceiver-400g, price: 20}
  - {part: transceiver-2x400g, price: 30, watts: 17}
  - {part: spectrum-4, price: 5}
"""


@pytest.fixture
def folder(sandbox):
    return sandbox.folder("plans")


@pytest.fixture
def verbena(sandbox, folder):
    return lambda *words, **options: sandbox.run("verbena", *words, cwd=folder, **options)


@pytest.fixture
def plan(verbena):
    return lambda *words: json.loads(verbena("plan", "--json", "--system", *words).stdout)


@pytest.mark.parametrize(("system", "link_layer"), SUPERPODS)
def test_published_counts(plan, system, link_layer):
    for nodes, *counts in SUPERPODS[system, link_layer]:
        design = plan(system, "--nodes", nodes, "--link-layer", link_layer)
        assert [design[key] for key in SWITCHES + CABLES] == counts
        assert (design["version"], design["cables"]) == (1, sum(counts[3:]))


def test_racks_keep_the_switches_of_a_partly_filled_unit(plan):
    for racks, units in ((8, 1), (9, 2)):
        design = plan("gb200-nvl72", "--nodes", racks)
        assert design["gpus"] == 72 * racks
        assert [design[key] for key in SWITCHES[:2]] == [4 * 8 * units, 4 * 6 * units]
        assert design["parts"][-1]["count"] == racks


def test_oversubscription_divides_uplinks_and_bisection(plan):
    full, half = (plan("dgx-h100", "--nodes", 128, "--oversubscription", r) for r in (1, "2:1"))
    assert (full["bisection_Gbps"], half["bisection_Gbps"]) == (512 * 400, 256 * 400)
    assert (half["spine_switches"], half["leaf_spine_cables"]) == (8, 512)
    assert half["north_south"] == full["north_south"]
    assert full["north_south"]["adapters"] == 256


def test_gpus_round_up_and_another_makers_server_follows_its_baseboard(verbena, plan):
    result = verbena("plan", "--system", "Dell-XE9780-B300", "--gpus", 1020, "--json")
    design, reference = json.loads(result.stdout), plan("hgx-b300", "--nodes", 128)
    assert "for 1024" in result.stderr
    assert design["parts"][:-1] == reference["parts"][:-1]


def test_management_cables_can_be_chosen(plan):
    assert plan("dgx-h100", "--nodes", 31, "--management", 0)["host_cables"] == 248
    assert plan("dgx-h100", "--nodes", 10, "--management", 12)["host_cables"] == 92


def test_the_files_agree_with_the_counts_and_with_a_running_fabric(
    plan, verbena, folder, start_fabric
):
    design = plan(
        "dgx-b200", "--nodes", 3, "-o", "p.yaml", "--cables", "p.csv", "--diagram", "p.svg"
    )
    with (folder / "p.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert sum(row["plane"] == "compute" for row in rows) == design["cables"]
    assert len(rows) == design["cables"] + design["north_south"]["cables"]
    assert not [
        cell for row in rows for cell in row.values() if cell[:1] in list("=+-@") or "/" in cell
    ]
    ends = [(row[f"{end}_device"], row[f"{end}_port"]) for row in rows for end in ("from", "to")]
    assert len(set(ends)) == len(ends)

    hosts = start_fabric(folder / "p.yaml").status()["hosts"]
    running = {(host["name"], card["name"]): card for host in hosts for card in host["adapters"]}
    assert {card["state"] for card in running.values()} == {"active"}
    assert {end: card["peer"] for end, card in running.items()} == {
        (row["from_device"], row["from_port"]): f"{row['to_device']}/{row['to_port']}"
        for row in rows
        if row["level"] == "host-leaf"
    }
    labels = set(ElementTree.parse(folder / "p.svg").getroot().itertext())
    assert {device for device, _ in ends} | {"rail 7"} <= labels


def test_a_large_diagram_stays_small(plan, folder):
    plan("dgx-b200", "--nodes", 1024, "--diagram", "p.svg")
    drawing = ElementTree.parse(folder / "p.svg").getroot()
    assert "128 × core" in drawing.itertext()  # noqa: RUF001
    assert len(drawing) < 2000


def test_cost_and_power_come_only_from_the_list(plan, verbena, folder):
    size = ("dgx-h100", "--nodes", 32)
    assert (plan(*size)["cost"], plan(*size)["power"]) == (None, None)
    (folder / "clean.yaml").write_text(PRICES)
    (folder / "saved.yaml").write_text("\ufeff" + PRICES.upper().replace("\n", "\r\n\r\n"))
    design = plan(*size, "--prices", "clean.yaml")
    switches, cables, singles, twins = 12 + 4, 512 + 128, 256 + 64, 384 + 96
    total = switches * 1000.5 + cables * 10 + singles * 20 + twins * 30
    assert design["cost"] == {"total": total, "currency": "EUR", "missing": ["dgx-h100"]}
    assert design["power"] == {
        "total": switches * 700 + twins * 17,
        "missing": ["transceiver-400g", "dgx-h100"],
    }
    assert plan(*size, "--prices", "saved.yaml") == design
    text = verbena("plan", "--system", *size, "--prices", "clean.yaml").stdout
    assert f"Cost: {total:,.0f} EUR" in text
    assert "lacks: dgx-h100" in text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("plan --nodes 4", "needs --system"),
        ("plan --system dgx-b3000 --nodes 4", "did you mean 'dgx-b300'"),
        ("plan --system dgx-h100", "either --nodes N or --gpus N"),
        ("plan --system dgx-h100 --nodes 0", "--nodes"),
        ("plan --system dgx-h100 --gpus 9999999", "131072"),
        ("plan --system dgx-h100 --nodes 4 --oversubscription 0.5", "0.5"),
        ("plan --system dgx-h100 --nodes 32 --management 2 -o a", "0 free ports"),
        ("plan --system dgx-h100 --nodes 4 -o a --cables a", "both name 'a'"),
        ("plan --system dgx-h100 --nodes 4 --prices bad.yaml -o a", "bad.yaml:5: 'price'"),
        ("compare pair", "two fabrics"),
        ("compare pair pair --workload all-reduce,", "unknown workload"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(verbena, folder, words, cause):
    (folder / "bad.yaml").write_text(PRICES.replace("price: 10,", "price: -10,"))
    result = verbena(*words.split(), check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
    assert not (folder / "a").exists()


def test_compare_agrees_with_plan_and_sim(plan, verbena):
    design = plan("dgx-h100", "--nodes", 8, "--oversubscription", 8, "-o", "thin.yaml")
    words = (
        "compare",
        "thin.yaml",
        "dgx-b300:16",
        "--workload",
        "all-gather,permutation",
        "--size",
        "64M",
    )
    comparison = json.loads(verbena(*words, "--json").stdout)
    first, second = comparison["designs"]
    assert (first["parts"], first["findings"], second["gpus"]) == (design["parts"], 0, 128)
    gather, permutation = comparison["workloads"]
    assert [result["ranks"] for result in gather["results"]] == [64, 64]
    alone = verbena(
        "sim", "thin.yaml", "--workload", "all-gather", "--size", "64M", "--level", "flow", "--json"
    )
    assert gather["results"][0]["time_us"] == pytest.approx(
        json.loads(alone.stdout)["time_us"], abs=1e-3
    )
    # Rings keep to their rails, but random pairs cross the thin uplinks.
    assert 1 < gather["speedup"] < 2.1 < permutation["speedup"]
    assert f"B is {gather['speedup']:.2f} times as fast as A" in verbena(*words).stdout


def test_compare_says_why_a_workload_failed(verbena):
    result = verbena("compare", "star:1", "pair", check=False)
    assert result.returncode == 1
    assert "A failed: all-reduce needs two" in result.stdout
