"""OpenSM on a fabric, and the diagnostics' output as data."""

import re

from harness import wait_until

MANAGERS = ("builtin", "opensm")


def start_opensm(fabric, host, *options, settings=""):
    """Debian's OpenSM, with a folder of its own. The process gains `log`, a path."""
    folder = fabric.sandbox.folder("opensm")
    (folder / "conf").write_text(f"force_log_flush TRUE\n{settings}\n")
    (folder / "log").touch()
    (folder / "log").chmod(0o666)
    command = ("opensm", "-F", folder / "conf", "-f", folder / "log", *options)
    process = fabric.start(
        host, *command, env={"OSM_CACHE_DIR": str(folder), "OSM_TMP_DIR": str(folder)}
    )
    process.log = folder / "log"
    return process


def await_log(opensm, text, count=1):
    opensm.wait_for(lambda: opensm.log.read_text().count(text) >= count, f"'{text}' in its log")
    return opensm


def managed(start_fabric, manager, *arguments):
    """A fabric whose ports the given manager has brought up. `opensm` is its process, or None."""
    fabric = start_fabric(*arguments, "--sm", "builtin" if manager == "builtin" else "none")
    fabric.opensm = None
    if manager == "opensm":
        fabric.opensm = await_log(start_opensm(fabric, "node1"), "SUBNET UP")
    return fabric


def adapters(fabric):
    """Each host's first adapter, as `verbena status` describes it."""
    return {host["name"]: host["adapters"][0] for host in fabric.status()["hosts"]}


def lids(fabric):
    """Of all nodes, by the first word of their descriptions."""
    text = fabric.run("node1", "ibnetdiscover", "--ports").stdout
    return {name: int(lid) for lid, name in re.findall(r"^\w+ +(\d+) .*?\( '(\w+)", text, re.M)}


def fault(fabric, *words):
    fabric.sandbox.run("verbena", *words, "--name", fabric.name)


def await_reachable(fabric, host):
    """Until the host's link is active at both ends, and routed: only then are counters read."""
    probe = ("perfquery", "-t", 20, adapters(fabric)[host]["lid"], 1)
    wait_until(lambda: fabric.run("node2", *probe, check=False).returncode == 0, f"a way to {host}")


def fields(text):
    """The `name....value` lines of smpquery, perfquery and saquery."""
    return dict(re.findall(r"^\s*(\w[\w ]*?):?\.{2,}(.*)$", text, re.M))


def records(text):
    return [
        fields(part) for part in re.split(r"^\w+ ?Record (?:group )?dump:$", text, flags=re.M)[1:]
    ]


def counters(fabric, lid, port):
    text = fabric.run("node1", "perfquery", "-x", lid, port).stdout
    return {name: int(value, 0) for name, value in fields(text).items()}


def traced(fabric, source_lid, destination_lid):
    """From ibtracert: each node that is reached, with the port by which the one before sent."""
    text = fabric.run("node1", "ibtracert", source_lid, destination_lid).stdout
    return [(int(port), name) for port, name in re.findall(r'^\[(\d+)\] -> .* "(\w+)', text, re.M)]


def graph_of(text):
    """From ibnetdiscover: each node's port count, description and links, by its kind and GUID."""
    graph = {}
    for line in text.splitlines():
        if node := re.match(r'(?:Switch|Ca|Rt)\s+(\d+) "(.+?)"\s+# "(.*?)"', line):
            links = {}
            graph[node[2]] = (int(node[1]), node[3], links)
        elif link := re.match(r'\[(\d+)\].*?"(.+?)"\[(\d+)\].* (\d+x\w+)', line):
            links[int(link[1])] = (link[2], int(link[3]), link[4])
    return graph
