"""Plays a daemon of another release, by the frames that docs/architecture.md describes. OpenSSL's
own commands carry them."""

import os
import select
import struct
import subprocess
import time

import msgpack

from tests.harness.processes import PATIENCE_S

PORT = 7433
VERSION = 2


def as_text(value):
    if isinstance(value, dict):
        return {tag: as_text(member) for tag, member in value.items()}
    if isinstance(value, list):
        return [as_text(item) for item in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def as_bytes(value):
    if isinstance(value, dict):
        return {tag: as_bytes(member) for tag, member in value.items()}
    if isinstance(value, list):
        return [as_bytes(item) for item in value]
    return value.encode() if isinstance(value, str) else value


class Peer:
    """A context. It is the agent of `node`, or else the controller that this agent dials."""

    def __init__(self, cluster, node, is_agent):
        key = (cluster.folder / f"keys/{node}.key").read_text().strip()
        role = (["s_client", "-connect", f"head:{PORT}"] if is_agent
                else ["s_server", "-accept", PORT, "-nocert"])
        self.process = cluster.start(
            "openssl", *role, "-quiet", "-psk", key, "-psk_identity", node,
            on=node if is_agent else "head", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.kinds = []
        self._unread = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.popen.kill()
        self.process.popen.communicate()

    def send(self, kind, fields):
        self.send_frame(b"".join(msgpack.packb(as_bytes(one)) for one in (VERSION, kind, fields)))

    def send_frame(self, frame):
        self.process.popen.stdin.write(struct.pack("!I", len(frame)) + frame)
        self.process.popen.stdin.flush()

    def expect(self, kind):
        """The fields of the next message of this kind."""
        while True:
            unpacker = msgpack.Unpacker(strict_map_key=False)
            unpacker.feed(self._read(struct.unpack("!I", self._read(4))[0]))
            version, found, fields = as_text(list(unpacker))
            assert version == VERSION
            self.kinds.append(found)
            if found == kind:
                return fields

    def _read(self, size):
        deadline = time.monotonic() + PATIENCE_S
        output = self.process.popen.stdout
        while len(self._unread) < size:
            assert select.select([output], [], [], max(deadline - time.monotonic(), 0))[0]
            more = os.read(output.fileno(), 65536)
            assert more, self.process
            self._unread += more
        taken, self._unread = self._unread[:size], self._unread[size:]
        return taken
