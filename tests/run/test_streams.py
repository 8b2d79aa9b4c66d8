"""Output, input and signals."""

import hashlib
import os
import random
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.processes import state_of, wait_until
from tests.run.launching import SAY_PLACE, culprit, run_here, run_on, shell

IDLE = "while :; do sleep 1000 & wait; done"


def python(script):
    return [sys.executable, "-c", f"import os, time\n{script}"]


def test_lines_written_in_pieces_are_never_mixed(hosts):
    job = run_on(hosts, "n[1-3]:2", *python(
        "digit = os.environ['MUSTER_RANK'].encode()\n"
        "for _ in range(20):\n"
        "    for piece in [digit * 30000] * 5 + [b'\\n']: os.write(1, piece)")).check()
    assert job.lines == [str(rank) * 150000 for rank in range(6) for _ in range(20)]


def test_any_bytes_pass_through_rank_0_unchanged(hosts):
    data = random.Random(1).randbytes(3_000_000)
    Path("input").write_bytes(data)
    with open("input", "rb") as file:
        job = run_on(hosts, "n[1-2]:1", "cat", stdin=file).check()
    assert hashlib.sha1(job.raw_out).digest() == hashlib.sha1(data).digest()


def test_labels():
    job = run_here("-n", 2, "--label", *shell("echo a; echo b >&2")).check()
    assert job.lines == ["[0] a", "[1] a"]
    assert sorted(job.err.splitlines()) == ["[0] b", "[1] b"]


def test_a_file_for_each_rank():
    job = run_here("-n", 2, "--output-dir", "out", *shell("printf $MUSTER_RANK; echo e >&2"))
    assert job.check().out == job.err == ""
    assert {file.name: file.read_text() for file in Path("out").iterdir()} == {
        "rank.0.out": "0", "rank.1.out": "1", "rank.0.err": "e\n", "rank.1.err": "e\n"}


def test_a_progress_bar_moves_before_its_line_ends():
    job = run_here("-n", 2, *shell("printf '\\r50%%'; until [ -e end ]; do sleep .1; done"))
    job.await_output("\r50%", 2)
    Path("end").touch()
    job.check()


def test_a_slow_reader_holds_the_ranks_back(hosts):
    job = run_on(hosts, "n1:1", *shell("echo $$ >pid; exec head -c 300M /dev/zero"),
                 stdout=subprocess.PIPE)
    rank = int(wait_until(lambda: Path("pid").exists() and Path("pid").read_text()))
    taken = 0
    while taken < 100 << 20:
        taken += len(job.popen.stdout.read(1 << 20))
        written = int(re.search(r"wchar: (\d+)", Path(f"/proc/{rank}/io").read_text())[1])
        assert written - taken < 16 << 20
    job.popen.stdout.close()
    assert job.wait().code == 128 + signal.SIGPIPE
    assert job.err == ""


def test_a_full_disk_for_the_output_is_the_verdict():
    with open("/dev/full", "wb") as full:
        assert run_here("-n", 1, "echo", "lost", stdout=full).wait().code == 75
    assert culprit()[0] == "disk-full"


def test_signals_reach_every_rank(hosts):
    job = run_on(hosts, "n[1-2]:1", *shell(
        f"trap 'echo saving' USR1; trap 'echo leaving; exit 1' TERM; echo ready; {IDLE}"))
    job.await_output("ready", 2).popen.send_signal(signal.SIGUSR1)
    job.await_output("saving", 2).popen.terminate()
    assert job.wait().code == 128 + signal.SIGTERM
    assert job.out.count("leaving") == 2
    assert culprit() == ("cancelled", None, None)


def test_a_second_interrupt_kills(hosts):
    job = run_on(hosts, "n[1-2]:1", *shell(f"trap 'echo no' INT; trap '' TERM; echo ready; {IDLE}"))
    job.await_output("ready", 2).popen.send_signal(signal.SIGINT)
    job.await_output("no", 2)
    assert job.code is None
    job.popen.send_signal(signal.SIGINT)
    assert job.wait().code == 128 + signal.SIGINT


def test_suspending_the_leader_suspends_the_ranks(hosts):
    job = run_on(hosts, "n[1-2]:1", *shell(f"{SAY_PLACE}; exec sleep 1000"))
    ranks = [int(line.split()[-1]) for line in job.await_output("pid", 2).lines]
    job.popen.send_signal(signal.SIGTSTP)
    wait_until(lambda: all(state_of(pid) == "T" for pid in [job.pid, *ranks]))
    job.popen.send_signal(signal.SIGCONT)
    wait_until(lambda: all(state_of(pid) == "S" for pid in ranks))
    job.popen.terminate()
    assert job.wait().code == 128 + signal.SIGTERM


@pytest.mark.parametrize("library", ["mpich4", "openmpi4", "intel"])
def test_nothing_is_left_when_the_leader_is_killed(hosts, built, library):
    daemon = "setsid sh -c \"trap '' TERM; sleep 1000\" &"
    fault = built("fault", library)
    job = run_on(hosts, "head:1,n[1-2]:2", *shell(f"{daemon} exec {fault} hang 0"))
    job.await_output("pid", 5)
    assert os.listdir(hosts.root_of("n1") / "dev/shm")
    job.popen.kill()
    job.wait()
    hosts.await_clean()


def test_a_ranks_background_writer_finishes_and_an_idler_is_named():
    job = run_here("-n", 1, "bash", "-c", "echo whole > >(sleep 3; cat >copy); sleep 1000 &")
    job.check()
    assert Path("copy").read_text() == "whole\n"
    assert "killed what the ranks had left running: sleep" in job.err
