"""Each host has its own ports, its own localhost and its own address."""

import ast
import errno
import socket
import subprocess

import pytest

INTERPRETER = """
import os, sys
from socket import *

def bound(address, port=0, kind=SOCK_STREAM, v6only=None, reuse=False):
    made = socket(AF_INET6 if ":" in address else AF_INET, kind)
    made.settimeout(60)
    made.setsockopt(SOL_SOCKET, SO_REUSEADDR, reuse)
    if v6only is not None:
        made.setsockopt(IPPROTO_IPV6, IPV6_V6ONLY, v6only)
    made.bind(getaddrinfo(address, port, flags=AI_NUMERICHOST)[0][4])
    if kind == SOCK_STREAM:
        made.listen()
    return made

def ends(connection):
    return connection.getsockname()[:2], connection.getpeername()[:2]

for line in sys.stdin:
    try:
        print(repr(eval(line)), flush=True)
    except OSError as error:
        print(error.errno, flush=True)
"""


class Python:
    """An interpreter on a host. A call gives an expression's value, or the errno that it raised."""

    def __init__(self, fabric, host):
        self.address = fabric.addresses[host]
        self.process = fabric.start(host, "python3", "-c", INTERPRETER, stdin=subprocess.PIPE)

    def __call__(self, expression):
        answered = self.process.stdout.count("\n")
        self.process.popen.stdin.write(f"{expression}\n".encode())
        self.process.popen.stdin.flush()
        self.process.wait_for(lambda: self.process.stdout.count("\n") > answered, expression)
        return ast.literal_eval(self.process.stdout.splitlines()[-1])

    def serve(self, arguments, name="server"):
        return self(f"({name} := bound({arguments})).getsockname()[1]")

    def connect(self, address, port):
        return self(f"ends(client := create_connection(({address!r}, {port})))")

    def accept(self):
        return self("ends(accepted := server.accept()[0])")


@pytest.fixture
def hosts(fabric):
    started = [Python(fabric, host) for host in ("node1", "node2")]
    yield started
    for python in started:
        python.process.popen.stdin.close()


@pytest.fixture
def needs_ipv6():
    try:
        socket.socket(socket.AF_INET6).close()
    except OSError:
        pytest.skip("this kernel has no IPv6 sockets")


def test_hosts_and_fabrics_have_their_own_ports(fabric, hosts, start_fabric):
    other_fabric = start_fabric("pair")
    port = hosts[0].serve("'0.0.0.0'")
    assert hosts[1].serve(f"'0.0.0.0', {port}") == port
    assert Python(other_fabric, "node1").serve(f"'127.0.0.1', {port}") == port
    assert fabric.is_listening("node1", port)
    assert fabric.is_listening("node2", port)
    assert other_fabric.is_listening("node1", port)
    assert not other_fabric.is_listening("node2", port)


def test_a_port_has_one_server_on_a_host(fabric, hosts):
    port = hosts[0].serve("'0.0.0.0', reuse=True")
    assert hosts[0].serve(f"'0.0.0.0', {port}, reuse=True", "rival") == errno.EADDRINUSE
    assert hosts[0].serve(f"'127.0.0.1', {port}", "rival") == errno.EADDRINUSE
    assert Python(fabric, "node1").serve(f"'0.0.0.0', {port}") == errno.EADDRINUSE


def test_another_hosts_address_cannot_be_bound(hosts):
    assert hosts[0].serve(repr(hosts[1].address)) == errno.EADDRNOTAVAIL


def test_listening_without_a_bind_stays_on_the_host(fabric, hosts):
    address, port = hosts[0]("((server := socket()).listen(), server.getsockname())[1]")
    assert address == "0.0.0.0"
    assert fabric.is_listening("node1", port)


def test_a_connection_joins_the_two_hosts_addresses(hosts):
    server, client = hosts
    port = server.serve("'0.0.0.0'")
    near, far = client.connect("node1", port)
    assert (near[0], far) == (client.address, (server.address, port))
    assert server("(pair := server.accept())[1], ends(pair[0])") == (near, (far, near))


@pytest.mark.parametrize("address", ["0.0.0.0", "127.0.0.1", "::", "::1"])
def test_a_socket_shows_what_it_was_bound_to(hosts, address, request):
    if ":" in address:
        request.getfixturevalue("needs_ipv6")
    hosts[0].serve(repr(address))
    assert hosts[0]("server.getsockname()[0], server.dup().getsockname()[0]") == (address, address)


@pytest.mark.parametrize(
    ("listening", "address"),
    [
        ("'0.0.0.0'", "127.0.0.1"),
        ("'127.0.0.1'", "127.0.0.1"),
        ("'::1'", "::1"),
        ("'::', v6only=True", "::1"),
    ],
)
def test_localhost_is_the_host_itself(hosts, listening, address, request):
    if ":" in address:
        request.getfixturevalue("needs_ipv6")
    port = hosts[0].serve(listening)
    hosts[1].serve(f"{address!r}, {port}")
    for python in hosts:
        near, far = python.connect(address, port)
        assert (near[0], far) == (address, (address, port))
        assert python.accept() == (far, near)


def test_localhost_falls_back_on_the_machines_service(hosts):
    with socket.socket() as service:
        service.bind(("127.0.0.1", 0))
        port = service.getsockname()[1]
        assert hosts[1].serve(f"'127.0.0.1', {port}") == port
        assert hosts[0].connect("127.0.0.1", port) == errno.ECONNREFUSED
        service.listen()
        near, _ = hosts[0].connect("127.0.0.1", port)
        connection, peer = service.accept()
        connection.close()
        assert peer == near


@pytest.mark.usefixtures("needs_ipv6")
def test_a_dual_stack_server_takes_ipv4(fabric, hosts):
    port = hosts[0].serve("'::', v6only=False")
    assert fabric.is_listening("node1", port)
    assert hosts[0].serve(f"'0.0.0.0', {port}", "rival") == errno.EADDRINUSE
    near, _ = hosts[1].connect("node1", port)
    assert hosts[0].accept()[1] == (f"::ffff:{hosts[1].address}", near[1])


@pytest.mark.usefixtures("needs_ipv6")
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("listen_late", [False, True])
def test_a_server_binds_both_wildcards(fabric, hosts, order, listen_late):
    python = hosts[0]
    port = hosts[1].serve("'0.0.0.0'")
    python("[server := socket(), six := socket(AF_INET6)] and None")
    python("six.setsockopt(IPPROTO_IPV6, IPV6_V6ONLY, 1)")
    python(f"[each.setsockopt(SOL_SOCKET, SO_REUSEADDR, {listen_late}) for each in (server, six)]")
    names = ["server", "six"][::order]
    steps = [(f"{name}.bind(('', {port}))", f"{name}.listen()") for name in names]
    for group in zip(*steps, strict=True) if listen_late else steps:
        for step in group:
            assert python(step) is None, step
    near, far = hosts[1].connect("node1", port)
    assert python.accept() == (far, near)
    assert Python(fabric, "node1").serve(f"'0.0.0.0', {port}") == errno.EADDRINUSE


@pytest.mark.usefixtures("needs_ipv6")
def test_link_local_addresses_join_hosts(hosts):
    first, second = "fe80::2:c903:0:1", "fe80::2:c903:0:2"
    port = hosts[0].serve(f"'{first}%ib0'")
    near, far = hosts[1].connect(f"{first}%ib0", port)
    assert (near[0], far) == (second, (first, port))
    assert hosts[0].accept() == (far, near)


def test_datagrams_cross_between_hosts(hosts):
    server, client = hosts
    port = server.serve("'0.0.0.0', kind=SOCK_DGRAM")
    assert client.serve(f"'0.0.0.0', {port}, SOCK_DGRAM") == port
    client(f"(asker := socket(type=SOCK_DGRAM)).sendmsg([b'ping'], [], 0, ('node1', {port}))")
    data, source = server("server.recvfrom(9)")
    assert (data, source[0]) == (b"ping", client.address)
    server(f"server.sendto(b'pong', {source})")
    assert client("asker.recvmsg(9)[::3]") == (b"pong", (server.address, port))


@pytest.mark.parametrize(("listening", "address"), [("0.0.0.0", "127.0.0.1"), ("::1", "::1")])
def test_datagrams_to_localhost_are_answered_from_it(hosts, listening, address, request):
    if ":" in address:
        request.getfixturevalue("needs_ipv6")
    python = hosts[0]
    port = python.serve(f"{listening!r}, kind=SOCK_DGRAM")
    python(f"(asker := socket(server.family, SOCK_DGRAM)).sendto(b'ping', ({address!r}, {port}))")
    data, source = python("server.recvfrom(9)")
    assert (data, source[0]) == (b"ping", address)
    python(f"server.sendto(b'pong', {source}), asker.settimeout(60)")
    data, source = python("asker.recvfrom(9)")
    assert (data, source[:2]) == (b"pong", (address, port))
