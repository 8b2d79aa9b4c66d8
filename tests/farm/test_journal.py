"""Resuming, on one host."""

import shutil
import signal
from pathlib import Path

import pytest

from tests.farm.farming import farm, lines_of, recorded, runs, task_file
from tests.harness.jobs import report
from tests.harness.processes import Process, state_of, wait_until


def note(*names):
    return [f"echo {name} | tee -a ran" for name in names]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_resumes_after_a_signal(how):
    task_file(*note(1, 2), "[ -e go ] || { echo $$ >pid; exec sleep 600; }; echo 3", *note(4))
    first = farm("-j", 1, "tasks")
    wait_until(lambda: lines_of("pid") and len(recorded()) == 2)
    first.popen.send_signal(how)
    assert first.wait().code == (-how if how == signal.SIGKILL else 128 + how)
    wait_until(lambda: not state_of(int(lines_of("pid")[0])))
    Path("go").touch()
    second = farm("-j", 1, "tasks").check()
    assert "2 of 4 tasks done, 2 to run" in second.err and second.lines == ["3", "4"]
    assert runs() == {"1": 1, "2": 1, "4": 1}
    assert farm("--show", "all").check().out == "1\n2\n3\n4\n"


def test_only_failed_tasks_run_again_with_no_journal_named():
    task_file(*note(1), "test -e go")
    assert Process(["muster", "farm", "tasks"]).wait().code == 1
    Path("go").touch()
    Process(["muster", "farm", "tasks"]).check()
    assert runs() == {"1": 1}


def test_a_named_journal_holds_until_fresh():
    farm(task_file(*note(1))).check()
    assert "done already" in farm("tasks").check().err and runs() == {"1": 1}
    farm("--fresh", "tasks").check()
    assert runs() == {"1": 2}
    assert farm("--show", 1, "--journal", "journal.old").check().out == "1\n"


def test_a_changed_list_is_noticed():
    farm(task_file(*note("a", "b", "c"))).check()
    changed = farm(task_file(*note("new", "c", "a", "a"))).check()
    assert "the task list has changed" in changed.err and "lacks 1 that" in changed.err
    assert runs() == {"a": 2, "b": 1, "c": 1, "new": 1}
    assert farm("--show", "all").check().out == "new\nc\na\na\n"


def test_a_line_cut_short_by_a_crash_is_no_damage():
    farm("-j", 1, task_file(*note(1, 2))).check()
    text = Path("journal").read_bytes()
    Path("journal").write_bytes(text[:text.rindex(b"\tdone\t") + 12])
    farm("tasks").check()
    assert runs() == {"1": 1, "2": 2} and "done already" in farm("tasks").check().err


def test_damage_is_named_and_the_rest_is_kept():
    farm("-j", 1, task_file(*note(1, 2, 3))).check()
    damaged = Path("journal").read_bytes().replace(b"echo 2", b"\0\0\0")
    Path("journal").write_bytes(damaged)
    refused = farm("tasks").wait()
    assert refused.code == 2 and "journal:4: " in refused.err and "--repair" in refused.err
    assert Path("journal").read_bytes() == damaged
    farm("--repair", "tasks").check()
    farm("tasks").check()
    assert runs() == {"1": 1, "2": 2, "3": 1}

    Path("journal.output").write_text("1\n")
    shown = farm("--show", 3).wait()
    assert shown.code == 1 and "the output of task 3 is damaged" in shown.err


def test_another_file_is_never_taken_for_a_journal():
    refused = farm("--journal", task_file("true"), "--fresh", "--repair", "tasks").wait()
    assert refused.code == 2 and "not a farm's journal" in refused.err
    assert lines_of("tasks") == ["true"]


def test_two_farms_cannot_share_a_journal():
    first = farm(task_file("touch began; until [ -e go ]; do sleep .05; done"))
    wait_until(Path("began").exists)
    assert "another farm is using this journal" in farm("tasks").wait().err
    Path("go").touch()
    first.check()


def test_a_journal_that_cannot_grow_stops_the_farm():
    command = ["muster", "farm", "--journal", "journal", "--range", "1-400", "true"]
    stopped = Process(["prlimit", "--fsize=4096", *command]).wait()
    assert stopped.code == 75 and "cannot write to journal" in stopped.err
    Process(command).check()
    assert len(recorded()) == 400


def test_format_1_stays_readable():
    for name in ["journal", "journal.output"]:
        shutil.copy(Path(__file__).parent / "format-1" / name, name)
    assert farm("--range", "1-3", "echo {}; test {} != 2").wait().lines == ["2"]
    assert report()["done_before"] == 2
    assert farm("--show", "1,3").check().out == "1\n3\n"

    Path("journal").write_text("d618791b\tmuster-farm\t2\n")
    assert "this journal has format 2" in farm("--range", 1, "true").wait().err
