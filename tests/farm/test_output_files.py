"""A task that is done has all of its output, wherever that goes."""

import gzip
import os
from pathlib import Path

import pytest

from tests.farm.farming import failures, farm, recorded, runs, task_file
from tests.harness.processes import Process


def outputs(folder="out"):
    return {path.name: path.read_text() for path in Path(folder).glob("*.out")}


@pytest.mark.parametrize("journal", [[], ["--journal", "journal"]])
def test_a_full_disk_leaves_no_short_file_and_the_next_run_writes_the_rest(make_hosts, journal):
    hosts = make_hosts(1)
    Path("out").mkdir()
    hosts.start("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", "out").check()
    out = hosts.root_of("head") / Path.cwd().relative_to("/") / "out"
    command = ["muster", "farm", *journal, "--output-dir", "out", "--range", "1-40",
               "echo {} >>ran; head -c 100000 /dev/zero"]
    full = hosts.start(*command).wait()
    assert full.code == 75 and "disk-full" in full.err
    assert {path.stat().st_size for path in out.iterdir()} == {0, 100000}

    done_before = set(runs())
    hosts.start("mount", "-o", "remount,size=10m", "out").check()
    hosts.start(*command).check()
    assert [len(text) for text in outputs(out).values()] == [100000] * 40
    assert sum(runs()[task] == 1 for task in done_before) >= 10


def test_files_follow_their_tasks_when_the_list_changes():
    for words in ["abc", "zabc", "cz"]:
        farm("--output-dir", "out", task_file(*(f"echo {word} | tee -a ran" for word in words))
             ).check()
        assert outputs() == {f"{i}.out": f"{word}\n" for i, word in enumerate(words, 1)}
    assert set(runs().values()) == {1}


def test_no_run_discards_an_earlier_journal():
    for run in "1234":
        farm("--fresh", task_file("echo $RUN"), env={"RUN": run}).check()
    assert [Process(["muster", "farm", "--journal", f"journal{ending}", "--show", "1"]).check().out
            for ending in (".old.1", ".old.2", ".old", "")] == ["1\n", "2\n", "3\n", "4\n"]


def test_a_task_ends_with_its_background_work_and_is_not_done_if_that_is_killed():
    Path("in").write_bytes(os.urandom(1000))
    done = farm("-j", 3, task_file("cat in > >(sleep 3; gzip >a.gz)",
                                   "cat in > >(exec 2>&-; sleep 3; gzip >b.gz)",
                                   "sleep 1000 >/dev/null 2>&1 &")).wait()
    for name in ("a.gz", "b.gz"):
        assert gzip.decompress(Path(name).read_bytes()) == Path("in").read_bytes()
    assert (done.code, failures(), set(recorded())) == (1, {"3": "app-exit"}, {1, 2})
    assert "left work running in the background, which was killed" in done.err


def test_ranks_that_are_killed_at_a_tasks_time_limit_leave_no_shared_memory(hosts):
    done = hosts.start("muster", "farm", "--ranks", 1, "--time-limit", "1s",
                       task_file("trap '' TERM; sleep 1000")).wait()
    assert done.code == 1 and "time limit" in done.err
    hosts.await_clean()


@pytest.mark.parametrize("command, why", [
    ("muster farm /dev/zero", "/dev/zero:1: this is not text"),
    ("muster farm --csv /dev/urandom echo", "this is not text"),
    ("tr '\\0' x </dev/zero | muster farm", "stdin:1: this line is longer than"),
    ("yes | muster farm", "more lines than the limit"),
    (f"yes {'x' * 999} | muster farm", "out of memory")], ids=range(5))
def test_an_endless_list_is_refused_in_little_memory(command, why):
    refused = Process(["sh", "-c", f"ulimit -v 300000; {command}"]).wait()
    assert refused.code == 2 and why in refused.err, refused


def test_a_shorter_list_leaves_no_files_of_a_finished_farm():
    for words in ["ab", "c"]:
        Process(["muster", "farm", "--output-dir", "out",
                 task_file(*(f"echo {word}" for word in words))]).check()
    assert outputs() == {"1.out": "c\n"}
