"""infiniband-diags, under the built-in manager and under OpenSM."""

import re
import shutil

import pytest
from conftest import fabrics_in
from harness import EXCHANGE_PORT, REPOSITORY, wait_until
from management import (
    MANAGERS,
    adapters,
    await_reachable,
    counters,
    fault,
    fields,
    graph_of,
    lids,
    managed,
    records,
    traced,
)
from outside import conda_environment, conda_prefix

TOPOLOGIES = REPOSITORY.parent / "shared/data/topologies"
MIB = 1 << 20
TWO_SUBNETS = """
version: 1
hosts: [{name: "node[1-4]", adapters: [connectx-7]}]
switches: [{name: "leaf[1-2]", model: quantum-2}]
routers: [{name: router1}]
links:
  - {from: "node[1-2]/mlx5_0", to: "leaf1/[1-2]"}
  - {from: node3/mlx5_0, to: leaf1/3, rate: 4xEDR}
  - {from: node4/mlx5_0, to: leaf2/1}
  - {from: "router1/[1-2]", to: "leaf[1-2]/9"}
partitions:
  - {name: red, pkey: 0x10, service_level: 1, full: [node1, node3, node4]}
"""


@pytest.fixture(scope="module", params=MANAGERS)
def tree(request, sandbox):
    """16 hosts and 20 switches, for the tests that break nothing. HDR is a rate that all know."""
    with fabrics_in(sandbox) as start:
        fabric = managed(start, request.param, "fat-tree:4", "--adapter", "connectx-6")
        fabric.lids = lids(fabric)
        yield fabric


@pytest.fixture(params=MANAGERS)
def star(request, start_fabric):
    return managed(start_fabric, request.param, "star:3")


def output(fabric, *command, host="node2"):
    done = fabric.run(host, *command)
    assert done.stderr == "", done.describe()
    return done.stdout


def exported(fabric, *source):
    return fabric.sandbox.run("verbena", "export", *source, "--format", "ibnetdiscover").stdout


def test_ibstat_and_ibstatus_show_the_port(tree):
    own = adapters(tree)["node2"]
    text = output(tree, "ibstat")
    for line in ("State: Active", "Rate: 200", f"Base lid: {own['lid']}", f"GUID: {own['guid']}"):
        assert f"{line}\n" in text
    status = " ".join(output(tree, "ibstatus").split())
    assert f"base lid: {own['lid']:#x} " in status
    assert "4: ACTIVE phys state: 5: LinkUp rate: 200 Gb/sec (4X HDR)" in status


def test_discovery_finds_the_whole_fabric(tree):
    found = graph_of(output(tree, "ibnetdiscover"))
    assert len(found) == 36
    assert found == graph_of(exported(tree, "fat-tree:4", "--adapter", "connectx-6"))
    assert len(output(tree, "ibswitches").splitlines()) == 20
    assert set(re.findall(r'"(\w+) mlx5_0"', output(tree, "ibhosts"))) == set(tree.addresses)
    assert output(tree, "iblinkinfo").count("Active/  LinkUp") == 96
    assert all(tree.lids[host] == own["lid"] for host, own in adapters(tree).items())


@pytest.mark.outside
def test_a_newer_ibnetdiscover_finds_the_same(tree):
    newer = shutil.copy(conda_prefix() / "sbin/ibnetdiscover", tree.sandbox.folder("newer"))
    found = tree.run("node2", newer, env=conda_environment(tree.sandbox)).stdout
    assert len(graph_of(found)) == 36
    assert graph_of(found) == graph_of(output(tree, "ibnetdiscover"))


def test_sminfo_names_the_manager(tree):
    lid = tree.lids["node1" if tree.opensm else "leaf1"]
    assert re.search(rf"sm lid {lid} .* SMINFO_MASTER", output(tree, "sminfo"))
    assert [r["EndPortLid"] for r in records(output(tree, "saquery", "-s"))] == [str(lid)]


def test_smpquery_reads_by_lid_and_by_route(tree):
    far = tree.lids["node16"]
    assert fields(output(tree, "smpquery", "nodedesc", far))["Node Description"] == "node16 mlx5_0"
    assert (
        fields(output(tree, "smpquery", "-D", "nodedesc", "0,1,3"))["Node Description"] == "spine1"
    )
    combined = output(tree, "smpquery", "-c", "nodedesc", tree.lids["leaf8"], "0,2")
    assert fields(combined)["Node Description"] == "node16 mlx5_0"
    port = fields(output(tree, "smpquery", "portinfo", far, 1))
    assert (port["Lid"], port["LinkState"], port["NeighborMTU"]) == (str(far), "Active", "4096")
    switch = fields(output(tree, "smpquery", "switchinfo", tree.lids["core1"]))
    assert int(switch["LinearFdbTop"]) == max(tree.lids.values())
    assert "0: 0xffff 0x0000" in output(tree, "smpquery", "pkeys", far)
    assert "| 0| 1| 2| 3|" in output(tree, "smpquery", "sl2vl", far)
    assert "High priority" in output(tree, "smpquery", "vlarb", far, 1)


def test_ibroute_and_subnet_administration_show_one_table(tree):
    leaf = tree.lids["leaf1"]
    listed = re.findall(r"^0x(\w+) (\d+) :", output(tree, "ibroute", leaf), re.M)
    table = {int(lid, 16): int(port) for lid, port in listed}
    assert set(table) == set(tree.lids.values())
    assert [table[tree.lids[name]] for name in ("leaf1", "node1", "node2")] == [0, 1, 2]
    told = re.findall(r"^\s+(\d+)\t(\d+)$", output(tree, "saquery", "LFTR", leaf), re.M)
    assert {int(lid): int(port) for lid, port in told if port != "255"} == table


def test_saquery_lists_each_kind_of_record(tree):
    nodes = records(output(tree, "saquery"))
    assert {r["NodeDescription"].split()[0]: int(r["lid"]) for r in nodes} == tree.lids
    leaf, host = tree.lids["leaf1"], tree.lids["node2"]
    counts = {
        ("LR",): 96,
        ("PIR",): 16 + 20 * 5,
        ("SWIR",): 20,
        ("SMIR",): 1,
        ("--smkey", 1, "PKTR", host): 4,
        ("GIR", host): 1,
        ("SL2VL", f"{leaf}/1/2"): 1,
        ("VLAR", f"{host}/1/1"): 1,
        ("SR",): 0,
        ("IIR",): 0,
        ("-p", "--slid", host): 36,
    }
    found = {query: len(records(output(tree, "saquery", *query))) for query in counts}
    assert found == counts
    (group,) = records(output(tree, "saquery", "-g"))
    assert (group["MGID"], group["Mlid"]) == ("ff12:401b:ffff::ffff:ffff", "0xC000")
    assert fields(output(tree, "saquery", "-c"))["Class version"] == "2"


def test_a_path_record_has_the_limits_of_its_route(tree):
    ends = f"{tree.lids['node2']}:{tree.lids['node1']}"
    (path,) = records(output(tree, "saquery", "--src-to-dst", ends))
    assert f"{path['slid']}:{path['dlid']}" == ends
    assert (path["dgid"], path["pkey"]) == ("fe80::2:c903:0:1", "0xFFFF")
    assert (path["mtu"], path["rate"]) == ("0x85", "0x91")  # Exactly 4096 bytes and 200 Gb/s.


def test_the_built_in_administrator_knows_partitions_slow_links_and_routers(start_fabric, sandbox):
    file = sandbox.folder("subnets") / "fabric.yaml"
    file.write_text(TWO_SUBNETS)
    fabric = start_fabric(file)
    lid = lids(fabric)

    def ask(*query):
        return records(output(fabric, "saquery", *query, host="node1"))

    assert {node["NodeDescription"].split()[0] for node in ask()} == {"node1", "node3", "leaf1"}
    assert ask("-p", "--slid", lid["node1"], "--dlid", lid["node2"]) == []
    (slow,) = ask("-p", "--slid", lid["node1"], "--dlid", lid["node3"])
    assert (slow["pkey"], slow["sl"], slow["rate"]) == ("0x8010", "0x1", "0x90")  # 100 Gb/s.
    gid = output(fabric, "cat", "/sys/class/infiniband/mlx5_0/ports/1/gids/0", host="node4")
    (routed,) = ask("-p", "--slid", lid["node1"], "--dgid", gid.strip())
    assert (int(routed["dlid"]), routed["hop_flow_raw"]) == (lid["router1"], "0xFF")


def test_ibping_is_answered_by_its_server(tree):
    ping = ("ibping", "-c", 3, "-f", "-t", 50, tree.lids["node16"])
    server = tree.start("node16", "ibping", "-S")
    wait_until(lambda: "3 received" in tree.run("node2", *ping, check=False).stdout, "pongs")
    server.kill()
    wait_until(lambda: " 0 received" in tree.run("node2", *ping, check=False).stdout, "silence")


def test_a_write_is_counted_in_words_on_the_hops_that_ibtracert_shows(tree):
    hops = traced(tree, tree.lids["node16"], tree.lids["node2"])
    senders = zip(["node16"] + [name for _, name in hops], (port for port, _ in hops), strict=False)
    route = set(senders)
    assert len(route) == 6
    ports = route | {(f"core{core}", port) for core in range(1, 5) for port in range(1, 5)}
    for name, port in ports | {("node2", 1)}:
        output(tree, "perfquery", "-x", "-R", tree.lids[name], port)

    write = ("ib_write_bw", "-F", "-s", MIB, "-n", 64)
    server = tree.serve("node2", EXCHANGE_PORT, *write, env=tree.sandbox.hasty())
    tree.run("node16", *write, "node2", env=tree.sandbox.hasty())
    server.wait()

    words = 64 * MIB // 4
    assert words < counters(tree, tree.lids["node2"], 1)["PortRcvData"] < words * 1.01
    for name, port in ports:
        sent = counters(tree, tree.lids[name], port)["PortXmitData"]
        assert words < sent < words * 1.01 if (name, port) in route else sent < words / 100
    short = fields(output(tree, "perfquery", tree.lids["node16"], 1))
    assert words < int(short["PortXmitData"]) < words * 1.01


def test_ibqueryerrors_finds_a_link_that_went_down(star):
    assert "0 ports have errors" in output(star, "ibqueryerrors")
    fault(star, "link", "down", "node3/mlx5_0")
    assert re.search(r" 3\[  \] ==\( +Down/ Polling", output(star, "iblinkinfo"))
    fault(star, "link", "up", "node3/mlx5_0")
    await_reachable(star, "node3")
    errors = star.run("node2", "ibqueryerrors", "-k", check=False)
    assert re.search(r"port 3: \[LinkDownedCounter == 1 ", errors.stdout), errors.describe()
    assert "0 ports have errors" in output(star, "ibqueryerrors")


def test_ibportstate_disables_and_narrows_a_link(star):
    switch = lids(star)["leaf1"]
    output(star, "ibportstate", switch, 3, "disable")
    assert adapters(star)["node3"]["state"] == "down"
    assert fields(output(star, "ibportstate", switch, 3))["PhysLinkState"] == "Disabled"
    output(star, "ibportstate", switch, 3, "width", 1)
    output(star, "ibportstate", switch, 3, "enable")
    await_reachable(star, "node3")
    assert adapters(star)["node3"]["rate_gbps"] == 100
    assert fields(output(star, "ibportstate", switch, 3))["LinkWidthActive"] == "1X"


def test_a_multicast_group_has_a_tree_until_its_members_end(star):
    switch = lids(star)["leaf1"]

    def forwarding_ports():
        rows = re.findall(r"^0xc001 (.*)", output(star, "ibroute", "-M", switch), re.M)
        return "".join(rows).count("x")

    def member(host, *options):
        command = ("mckey", "-m", "239.1.2.3", "-C", 5, "-b", star.addresses[host], *options)
        return star.start(host, *command)

    receivers = [member("node1"), member("node2")]
    wait_until(lambda: forwarding_ports() == 2, "a tree")
    assert len(records(output(star, "saquery", "-g"))) == 2
    member("node3", "-s").wait()
    assert all("test complete" in receiver.wait().stdout for receiver in receivers)
    wait_until(lambda: len(records(output(star, "saquery", "-g"))) == 1, "the group's end")


def test_perftest_joins_its_multicast_group_itself(star):
    server, _ = star.perftest("ib_send_bw", "-F", "-c", "UD", "--mcg", "-s", 1024, "-n", 100)
    assert re.search(r"^ 1024 +100 ", server.stdout, re.M), server.describe()


def test_osmtest_accepts_the_built_in_multicast_groups(start_fabric):
    fabric = start_fabric("pair", "--adapter", "connectx-6")  # It takes 300 Gb/s for impossible.
    folder = fabric.sandbox.folder("osmtest")
    done = fabric.run("node1", "osmtest", "-f", "m", "-l", folder / "log", cwd=folder)
    assert '"Multicast" PASS' in done.stdout


@pytest.mark.parametrize("name", ["mixed-lab", "qdr-x5", "ndr-dgx"])
def test_ibnetdiscover_gives_back_an_imported_fabric(start_fabric, sandbox, name):
    source = TOPOLOGIES / f"{name}.ibnetdiscover"
    if not source.exists():
        pytest.skip(f"{source} is absent")
    copy = sandbox.folder("import") / source.name
    copy.write_bytes(source.read_bytes())
    fabric = start_fabric(copy)
    found = output(fabric, "ibnetdiscover", host=next(iter(fabric.addresses)))
    assert len(graph_of(found)) > 10
    assert graph_of(found) == graph_of(source.read_text())


@pytest.mark.parametrize("program", ["mad-library", "mad-administration"])
def test_programs_that_use_libibumad(tree, program):
    tree.run("node3", program)


def test_the_agents_obey_a_manager(start_fabric):
    start_fabric("pair", "--sm", "none").run("node1", "mad-subnet_agent")


def test_random_datagrams_harm_no_agent(start_sanitized_fabric):
    fabric = start_sanitized_fabric("star:4", "--lmc", 1)
    fabric.run("node2", "mad-fuzz")
    assert len(fabric.status()["hosts"]) == 4
