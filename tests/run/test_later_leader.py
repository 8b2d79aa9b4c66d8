"""A real shepherd under a stand-in for the leader of a later release. The frames are spelt out, as
they must stay readable for a job's nodes to be upgraded one by one."""

import os
import socket
import struct
import subprocess

import msgpack
import pytest

from tests.harness.processes import PATIENCE_S, Process

VERSION = 4
SHEPHERD = 1
LAUNCH = {1: b"launch", 2: [{1: [b"/bin/true"], 2: 1}], 4: b"/", 7: {4: 1}, 8: 600_000}


class Leader:
    def __init__(self, program):
        ours, theirs = socket.socketpair()
        ours.settimeout(PATIENCE_S)
        self.link = ours.makefile("rwb")
        self.shepherd = Process(["sh", "-c", 'exec "$0" 3<&1 >/dev/null', program],
                                stdin=subprocess.PIPE, stdout=theirs)
        ours.close()
        theirs.close()
        ticket = {1: os.urandom(32), 4: [{1: b"n1", 2: SHEPHERD}], 99: b"a later field"}
        with self.shepherd.popen.stdin as stdin:
            stdin.write(f"{VERSION} {msgpack.packb(ticket).hex()}\n".encode())
        self.expect(b"hello")

    def send(self, kind, fields):
        frame = msgpack.packb({1: VERSION, 2: kind, 3: [SHEPHERD]}) + msgpack.packb(fields)
        self.link.write(struct.pack("!I", len(frame)) + frame)
        self.link.flush()

    def expect(self, kind):
        while True:
            unpacker = msgpack.Unpacker(strict_map_key=False, raw=True)
            unpacker.feed(self.link.read(struct.unpack("!I", self.link.read(4))[0]))
            head, fields = unpacker
            if head[2] == kind:
                return fields


@pytest.fixture
def leader(bin_folder):
    made = Leader(bin_folder / "muster-shepherd")
    yield made
    made.send(b"dismiss", {})
    made.shepherd.check()


def test_a_shepherd_names_a_message_that_it_does_not_know_and_goes_on(leader):
    leader.send(b"job", LAUNCH)
    assert 1 not in leader.expect(b"checked")
    leader.send(b"power-cap", {1: 250})
    assert b"Muster on n1 does not support 'power-cap'" in leader.expect(b"notice")[1]
    leader.send(b"confirm", {})
    assert 1 not in leader.expect(b"checked")


def test_a_shepherd_starts_no_rank_of_a_launch_that_it_knows_only_in_part(leader):
    leader.send(b"job", {**LAUNCH, 99: b"in a container"})
    assert b"too old for all that this launch asks" in leader.expect(b"checked")[1][2]
