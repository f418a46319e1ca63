"""A server on node2 that listens through rdma_cm, and its client on node1."""


def listeners(fabric):
    """The rdma_cm listeners. Connecting to see would use up a server's one accept."""
    return list(fabric.sandbox.runtime.glob(f"*/{fabric.name}/listener-*"))


def serve(fabric, *command, **options):
    server = fabric.start("node2", *command, **options)
    server.wait_for(lambda: listeners(fabric), "an rdma_cm listener")
    return server


def expect_traffic(fabric, there, back=0):
    client, server = fabric.counters("node1"), fabric.counters("node2")
    assert min(client["sent_bytes"], server["received_bytes"]) >= there, (client, server)
    assert min(server["sent_bytes"], client["received_bytes"]) >= back, (client, server)
