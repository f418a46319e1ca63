"""A host's name and net device, and the libraries that its programs load."""

import ast
import json
import re
import socket
import struct
import uuid
from pathlib import Path

import pytest


def evaluate(fabric, host, expression):
    script = f"import os; from socket import *; print(repr(({expression})))"
    return ast.literal_eval(fabric.run(host, "python3", "-c", script).stdout)


def ip(fabric, host, *arguments):
    return json.loads(fabric.run(host, "ip", "-j", *arguments).stdout)


def test_every_source_gives_the_hosts_name(fabric):
    script = "hostname; hostname -f; uname -n; cat /etc/hostname /proc/sys/kernel/hostname"
    shell = fabric.run("node2", "bash", "-c", f"{script}; echo $HOSTNAME", env={"HOSTNAME": "x"})
    assert shell.stdout.split() == ["node2"] * 6


def test_names_and_addresses_resolve_both_ways(fabric):
    address = fabric.addresses["node2"]
    flags = "AI_CANONNAME | AI_ADDRCONFIG"
    found = evaluate(
        fabric,
        "node1",
        f"[each[3:] for each in getaddrinfo('node2', 80, 0, SOCK_STREAM, 0, {flags})],"
        "getaddrinfo('node2', 80, AF_INET6, flags=AI_V4MAPPED)[0][4][0],"
        f"getnameinfo(({address!r}, 80), NI_NAMEREQD | NI_NUMERICSERV),"
        f"gethostbyaddr({address!r}),"
        "gethostbyname('localhost')",
    )
    assert found == (
        [("node2", (address, 80))],
        f"::ffff:{address}",
        ("node2", "80"),
        ("node2", [], [address]),
        "127.0.0.1",
    )


def test_each_host_has_a_boot_id_of_its_own(fabric, start_fabric):
    path = "/proc/sys/kernel/random/boot_id"
    places = [(fabric, "node1"), (fabric, "node2"), (start_fabric("pair"), "node1")]
    ids = [each.run(host, "cat", path).stdout for each, host in places]
    assert len({*ids, Path(path).read_text()}) == 4
    assert fabric.run("node1", "cat", path).stdout == ids[0]
    assert {uuid.UUID(text.strip()).version for text in ids} == {4}


def test_the_c_calls(fabric):
    fabric.run("node2", "host_calls", fabric.addresses["node2"])


@pytest.mark.parametrize(
    ("layer", "kind", "hardware", "ipv6"),
    [
        ("infiniband", "infiniband", ":00:02:c9:03:00:00:00:02", "fe80::2:c903:0:2"),
        ("ethernet", "ether", "00:02:c9:00:00:02", "fe80::202:c9ff:fe00:2"),
    ],
)
def test_ip_and_sysfs_agree_on_the_net_device(start_fabric, layer, kind, hardware, ipv6):
    fabric = start_fabric("--link-layer", layer)
    (device,) = ip(fabric, "node2", "addr", "show", "ib0")
    assert (device["link_type"], device["operstate"]) == (kind, "UP")
    assert device["address"].endswith(hardware)
    assert "LOOPBACK" not in device["flags"]
    addresses = [(each["local"], each["prefixlen"]) for each in device["addr_info"]]
    assert addresses == [(fabric.addresses["node2"], 16), (ipv6, 64)]

    files = ["address", "ifindex", "mtu", "../../infiniband/mlx5_0/ports/1/gids/0"]
    paths = [f"/sys/class/net/ib0/{name}" for name in files]
    *values, gid = fabric.run("node2", "cat", *paths).stdout.split()
    assert values == [str(device[name]) for name in files[:3]]
    assert socket.inet_pton(socket.AF_INET6, gid) == socket.inet_pton(socket.AF_INET6, ipv6)


def test_every_list_has_loopback_and_the_net_device_alone(fabric):
    links = [(link["ifindex"], link["ifname"]) for link in ip(fabric, "node1", "link")]
    assert [name for _, name in links] == ["lo", "ib0"]
    assert evaluate(fabric, "node1", "if_nameindex()") == links
    assert evaluate(fabric, "node1", "if_indextoname(if_nametoindex('ib0'))") == "ib0"
    assert fabric.run("node1", "ls", "/sys/class/net").stdout.split() == ["ib0", "lo"]
    assert re.findall(r"(\w+):", fabric.run("node1", "cat", "/proc/net/dev").stdout) == [
        "lo",
        "ib0",
    ]
    assert [link["ifname"] for link in ip(fabric, "node1", "-4", "addr")] == ["lo", "ib0"]


def test_other_hosts_are_routed_over_the_net_device(fabric):
    own, other = fabric.addresses["node1"], fabric.addresses["node2"]
    (network,) = ip(fabric, "node1", "route")
    (route,) = ip(fabric, "node1", "route", "get", other)
    assert (network["dst"], network["dev"]) == (own.rsplit(".", 2)[0] + ".0.0/16", "ib0")
    assert (route["dst"], route["dev"], route["prefsrc"]) == (other, "ib0", own)


@pytest.mark.parametrize("question", [18, 22, 26], ids=["links", "addresses", "routes"])
def test_a_netlink_dump_ends_in_a_datagram_of_its_own(fabric, question):
    """UCX 1.22 looks for NLMSG_DONE only at the start of a datagram."""
    request_dump, done = 0x301, 3
    asked = struct.pack("=IHHII16x", 32, question, request_dump, 1, 0)
    link = "(s := socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE))"
    replies = "s.recv(8192, MSG_DONTWAIT), s.recv(8192, MSG_DONTWAIT)"
    _, *datagrams = evaluate(fabric, "node1", f"{link}.send({asked}), {replies}")
    assert [struct.unpack_from("=4xH", each)[0] for each in datagrams] == [question - 2, done]


@pytest.mark.parametrize("library", ["libibverbs.so", "librdmacm.so"])
def test_dlopen_of_any_name_gives_the_drop_in(sandbox, fabric, library):
    names = [library, f"{library}.1", f"{library}.1.14.44.0", f"/usr/lib64/{library}.1"]
    loaded = fabric.run("node1", "host_loader", *names).stdout.split()
    assert loaded == [f"{sandbox.root}/lib/verbena/{library}.1"] * len(names)


def test_dlmopen_gives_the_drop_in(sandbox, fabric):
    drop_in = sandbox.root / "lib/verbena/libibverbs.so.1"
    if b"libasan.so" in drop_in.read_bytes():
        pytest.skip("AddressSanitizer cannot be loaded into a second namespace")
    loaded = fabric.run("node1", "host_loader", "--apart", "libibverbs.so")
    assert loaded.stdout == f"{drop_in}\n"


def test_dlopen_still_follows_the_callers_runpath(sandbox, fabric):
    names = ["libhost_plugin.so", "$ORIGIN/plugins/libhost_plugin.so"]
    for name in names:
        loaded = fabric.run("node1", "host_loader", name).stdout
        assert loaded == f"{sandbox.root}/tests/plugins/libhost_plugin.so\n"


def test_a_program_without_its_fabric_is_told(fabric):
    lost = fabric.run("node1", "env", "VERBENA_HOST=node9", "hostname")
    assert lost.stdout.strip() == socket.gethostname()
    assert "unknown host 'node9'" in lost.stderr
    assert "hostname sees the real machine" in lost.stderr
