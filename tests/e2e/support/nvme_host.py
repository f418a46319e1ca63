"""An NVMe over Fabrics host that puts each field at its offset, and uses none of the example's
headers. The program raw-host carries its bytes."""

import itertools
import struct
import subprocess
from collections import namedtuple

SUBSYSTEM = b"nqn.2024-01.org.example:disk"
FLUSH, WRITE, READ = 0x00, 0x01, 0x02
IDENTIFY, SET_FEATURES, GET_FEATURES, KEEP_ALIVE = 0x06, 0x09, 0x0A, 0x18
CAP, VS, CC, CSTS = 0x00, 0x08, 0x14, 0x1C
ENABLED = 0x460001
HOUR_MS = 3_600_000

Response = namedtuple("Response", "result head status do_not_retry invalidated_key")


def keyed(address=0, length=0, key=0, kind=0x40):
    return struct.pack("<Q", address) + length.to_bytes(3, "little") + struct.pack("<IB", key, kind)


def in_capsule(length, offset=0):
    return struct.pack("<QI3xB", offset, length, 0x01)


def command(opcode, *dwords, nsid=0, sgl=None, data=b"", flags=0x40):
    """The dwords count from the tenth. Data goes in the capsule."""
    sgl = sgl or (in_capsule(len(data)) if data else keyed())
    tail = struct.pack(f"<{len(dwords)}I", *dwords).ljust(24, b"\0")
    return struct.pack("<BBHI16x", opcode, flags, 0, nsid) + sgl + tail + data


def transfer(opcode, lba, blocks, nsid=1, control=0, **options):
    return command(opcode, lba % 2**32, lba >> 32, control << 16 | blocks - 1, nsid=nsid, **options)


def get_property(offset, wide=False):
    return command(0x7F, wide, offset, nsid=0x04)


def set_property(offset, value):
    return command(0x7F, 0, offset, value, nsid=0x00)


def connect(qid=0, controller=0xFFFF, size=8, keep_alive=HOUR_MS, recfmt=0, **names):
    names = {"host_id": b"1" * 16, "subsystem": SUBSYSTEM, "host": b"nqn.test"} | names
    data = struct.pack(
        "<16sH238x256s256s256x", names["host_id"], controller, names["subsystem"], names["host"]
    )
    return command(0x7F, qid << 16 | recfmt, size - 1, keep_alive, nsid=0x01, data=data)


class Queue:
    def __init__(self, host, number, qid):
        self.host, self.number, self.qid = host, number, qid
        self._ids = itertools.count(0x1234)

    def order(self, word, number=0, data=b""):
        return self.host.ask(f"{word} {self.number} {number} {data.hex()}")

    def window(self, length, kind=0x40):
        """A keyed SGL for the queue's data buffer, with a new key."""
        address, key = map(int, self.order("window"))
        return keyed(address, length, key, kind)

    def data(self, length):
        return bytes.fromhex(self.order("get", length)[0])

    def send(self, capsule):
        self.last_id = next(self._ids)
        self.order("send", data=capsule[:2] + struct.pack("<H", self.last_id) + capsule[4:])

    def receive(self):
        """Gives None once the connection has ended."""
        words = self.order("receive")
        if words == ["closed"]:
            return None
        result, head, qid, cid, status = struct.unpack("<QHHHH", bytes.fromhex(words[0]))
        assert (qid, cid) == (self.qid, self.last_id)
        return Response(result, head, status >> 1 & 0x7FF, status >> 15, int(words[1]))

    def execute(self, capsule):
        self.send(capsule)
        return self.receive()

    def succeed(self, capsule):
        response = self.execute(capsule)
        assert response and response.status == 0, response
        return response.result


class Host:
    def __init__(self, fabric):
        self._process = fabric.start("node1", "raw-host", "node2", 4420, stdin=subprocess.PIPE)
        self._numbers = itertools.count()
        self._asked = 0

    def ask(self, line):
        self._asked += 1
        self._process.popen.stdin.write(f"{line}\n".encode())
        self._process.popen.stdin.flush()
        self._process.wait_for(lambda: self._process.stdout.count("\n") == self._asked, line[:40])
        return self._process.stdout.splitlines()[-1].split()

    def request(self, qid=0, recfmt=0, hrqsize=8, hsqsize=7, reads=1):
        """Gives the queue, the verdict, and the second field of the answer's private data."""
        queue = Queue(self, next(self._numbers), qid)
        private = struct.pack("<4H24x", recfmt, qid, hrqsize, hsqsize)
        verdict, answer = queue.order("connect", reads, private)
        answer_format, value = struct.unpack_from("<HH", bytes.fromhex(answer))
        assert answer_format == 0
        return queue, verdict, value

    def open(self, qid=0):
        queue, *answer = self.request(qid)
        assert answer == ["accepted", 8]
        return queue

    def associate(self):
        """Gives an enabled controller's admin queue and first I/O queue."""
        admin, io = self.open(), self.open(1)
        admin.controller = admin.succeed(connect())
        admin.succeed(set_property(CC, ENABLED))
        io.succeed(connect(1, admin.controller))
        return admin, io
