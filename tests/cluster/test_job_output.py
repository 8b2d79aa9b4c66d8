"""What a job writes is whole."""

import gzip
import os
from pathlib import Path

from tests.harness.jobs import write_script


def test_writers_in_the_background_finish(personal):
    data = os.urandom(1 << 20)
    Path("in").write_bytes(data)
    write_script("job.sh", """#!/bin/bash
exec > >(sleep 1; tee log)
cat in > >(head -c 1040000 >/dev/null; sleep 6; gzip >end.gz)
echo the last line
""")
    job = personal.ask("submit", "job.sh")["id"]
    assert personal.output(job) == "the last line\n" == Path("log").read_text()
    assert gzip.decompress(Path("end.gz").read_bytes()) == data[1040000:]


def test_it_says_what_had_to_be_killed(personal):
    job = personal.submit("sleep 1000 & sleep 1000 &")
    assert "killed what the script had left running: 2 of sleep" in personal.output(job)
    assert "2 of sleep" in personal.history(job)


def test_the_elements_of_an_array_do_not_empty_a_file_that_they_share(personal):
    Path("3.err").write_text("an earlier job's\n")
    personal.muster("wait", personal.submit("echo $MUSTER_ARRAY_INDEX", "--array", "1-8",
                                            "-o", "all.out", "-e", "%a.err")).check()
    assert sorted(Path("all.out").read_text().split()) == list("12345678")
    assert Path("3.err").read_text() == ""


def test_ranks_that_are_killed_at_the_time_limit_leave_no_shared_memory(make_cluster):
    cluster = make_cluster(2, kill_after='"1s"')
    job = cluster.submit("mpirun sh -c 'trap \"\" TERM; ls -d /dev/shm/muster.*; sleep 1000'",
                         "-N", 2, "--time", "3s")
    cluster.await_output(job, "/dev/shm/muster.", 2)
    assert cluster.muster("wait", job).code != 0
    assert [left for left in cluster.hosts.leftovers() if "muster." in left] == []
