"""Where tasks come from, what they may ask for, and what becomes of their output."""

import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

from tests.farm.farming import failures, farm, lines_of, runs, task_file
from tests.harness.jobs import report, write_program
from tests.harness.processes import Process, state_of, wait_until

AWKWARD = ["a b", "$(touch hit)", "`touch hit`", "it's; touch hit", '"; touch hit; "', "*", "é–ü"]


def test_the_plainest_use_runs_every_time():
    task_file("echo one", "# a comment", "", "echo two | tr a-z A-Z", "echo three >&2")
    for _ in range(2):
        done = Process(["muster", "farm", "tasks", "-j", 2]).check()
        assert done.lines == ["TWO", "one"]
        assert re.fullmatch(r"three\nmuster: 3 of 3 tasks done, in \S+ on 1 host\n", done.err)
    assert Process(["muster", "farm", "--show", "all"]).check().out == "one\nTWO\n"
    assert sorted(os.listdir()) == [".muster", "tasks"]


def test_stdin_gives_commands_or_values():
    for arguments, text in [([], "echo 1\r\necho 2"), (["-"], "echo 1\necho 2\n"),
                            (["echo", "{}"], "1\n2\n")]:
        done = subprocess.run(["muster", "farm", *arguments], input=text, text=True,
                              capture_output=True, check=True)
        assert sorted(done.stdout.split()) == ["1", "2"]


def test_a_plain_line_has_no_shell_for_a_parent():
    write_program("parent", "cat /proc/$PPID/comm")
    # No bash is started, or it would have read this file.
    Path("profile").write_text("touch hit\n")
    done = farm(task_file("./parent 'a b'"), env={"BASH_ENV": "profile"}).check()
    assert done.out == "muster-shepherd\n" and not Path("hit").exists()


@pytest.mark.parametrize("command", [["echo", "{}"], ["echo {} | cat"], ["sh", "-c", "echo '{}'"]])
def test_values_stay_text(command):
    for name in AWKWARD:
        Path("in", name).mkdir(parents=True)
    assert farm("--files", "in/*", *command).check().lines == sorted(f"in/{n}" for n in AWKWARD)
    assert not Path("hit").exists()


def test_ranges_and_csv():
    assert farm("--range", "08-10", "echo", "n{}").check().lines == ["n08", "n09", "n10"]
    Path("runs.csv").write_text('\ufeffname;cpus\r\n"a;b";2\r\nc;1\r\n')
    done = farm("-j", 2, "--csv", "runs.csv", "-c", "{cpus}", "echo {name} $OMP_NUM_THREADS")
    assert done.check().lines == ["a;b 2", "c 1"]


@pytest.mark.parametrize("arguments, message", [
    (["--csv", "bad.csv", "touch", "{a}"], "bad.csv:3: this row has 1 value, and the header has 2"),
    (["--csv", "good.csv", "touch", "{a}{bb}"], "character 4 of '{a}{bb}': {bb} names none"),
    (["--csv", "good.csv", "eval touch {b}"], "good.csv:2: the 'eval' in the command could read"),
    (["--range", "1", 'touch "{}'], "in 'touch \"{}': the shell cannot read this"),
    (["--range", "9-1", "touch"], "--range: '9-1' is not a rising range"),
    (["--files", "none*", "touch"], "no file matches 'none*'"),
    (["--files", "bad.csv", "good.csv", "touch"], "put it in quotes"),
    (["--memory", "4", "--range", "1", "touch"], "--memory: '4' is not an amount of memory"),
    (["absent"], "cannot read absent"),
    (["/bin/sh"], "/bin/sh:1: this is not text"),
    (["touch", "x"], "neither one task file nor a command"),
    (["--allocate", "bsub", "good.csv"], "must be sbatch or qsub"),
])
def test_bad_input_is_named_before_anything_runs(arguments, message):
    Path("good.csv").write_text("a,b\n1,x y\n")
    Path("bad.csv").write_text("a,b\n1,2\n3\n")
    refused = farm(*arguments).wait()
    assert refused.code == 2 and message in refused.err, refused
    assert sorted(os.listdir()) == ["bad.csv", "good.csv"]


def test_large_outputs_stay_whole():
    script = "yes {} | head -c 3000000; printf '\\0\\377' >&2"
    done = farm("-j", 3, "--range", "1-3", script).check()
    blocks = [b"%d\n" % n * 1500000 for n in (1, 2, 3)]
    assert sorted(done.raw_out[i:i + 3000000] for i in range(0, 9000000, 3000000)) == blocks
    assert farm("--show", "2-3").check().raw_out == blocks[1] + blocks[2]
    assert sorted(os.listdir()) == ["journal", "journal.output", "report.json"]


def test_output_files_on_request():
    assert farm("--output-dir", "o/ut", task_file("echo a", "echo b >&2")).check().out == ""
    assert {file.name: file.read_text() for file in Path("o/ut").iterdir()} == {
        "1.out": "a\n", "1.err": "", "2.out": "", "2.err": "b\n"}


def test_failures_are_grouped_by_verdict():
    done = farm("-j", 8, task_file(
        "exit 3", "true", "echo oops >&2; exit 3", "kill -SEGV $$", "no-such-program",
        "#MUSTER --time-limit 200ms", "sleep 600", "#MUSTER --cpus 9", "true",
        "#MUSTER --memory 20M", "python3 -c 'import time; a = b\"x\" * 10**8; time.sleep(600)'"))
    assert done.wait().code == 1
    assert failures() == {"1,3": "app-exit", "4": "app-crash", "5": "missing-program",
                          "6": "time-limit", "7": "too-few-slots", "8": "out-of-memory"}
    assert "muster: 2 tasks exited with status 3 [app-exit" in done.err
    assert "first:    6, at tasks:7: sleep 600" in done.err
    assert "1 of 8 tasks done, 7 failed" in done.err
    assert "oops" in farm("--show", "failed").check().err


def test_what_a_task_said_decides_its_verdict():
    farm(task_file("echo 'cp: error writing out: No space left on device' >&2; exit 1",
                   "echo 'no convergence' >&2; exit 1")).wait()
    assert failures() == {"1": "disk-full", "2": "app-exit"}


def test_retries_show_only_the_try_that_counts():
    done = farm("--retries", 2, task_file("echo try $MUSTER_TRY; [ $MUSTER_TRY = 2 ]",
                                          "echo bad >>ran; false")).wait()
    assert (done.code, done.out, runs()) == (1, "try 2\n", {"bad": 3})


@pytest.mark.parametrize("need, most", [(["-c", 2], 2), (["--gpus", 1], 2), (["--gpus", 2], 1)])
def test_tasks_share_what_the_host_has(need, most):
    script = "echo +$CUDA_VISIBLE_DEVICES >>ran; sleep .1; echo -$CUDA_VISIBLE_DEVICES >>ran # {}"
    farm("-j", 5, *need, "--range", "1-6", script, env={"CUDA_VISIBLE_DEVICES": "4,7"}).check()
    held = []
    for line in lines_of("ran"):
        held.append(line[1:]) if line[0] == "+" else held.remove(line[1:])
        assert len(held) <= most
        assert "--gpus" not in need or sorted(set(held)) == sorted(held)
    assert need != ["--gpus", 1] or set(runs()) == {"+4", "-4", "+7", "-7"}


def test_mpi_tasks(built):
    done = farm("-j", 4, "-n", 2, task_file(built("ring"), f"{built('fault')} segv 1")).wait()
    assert (done.code, failures()) == (1, {"2": "app-crash"}), done
    assert "rank 1" in report()["failures"][0]["evidence"][0]["text"]
    sizes = farm("-j", 6, "-n", 3, "-c", 2, task_file("printenv MUSTER_SIZE OMP_NUM_THREADS"))
    assert sizes.check().lines == ["2"] * 3 + ["3"] * 3


def test_what_a_task_leaves_running_is_ended():
    done = farm(task_file("sleep 600 & echo $!", "echo late > >(sleep .1; cat)")).wait()
    assert done.lines[1] == "late" and "killed what the task had left running: sleep" in done.err
    assert not state_of(int(done.lines[0]))


def test_a_long_task_does_not_hold_up_those_sent_ahead_of_time():
    # These two can end only by running side by side.
    meet = "touch {0}; until [ -e {1} ]; do sleep .02; done"
    farm("-j", 2, task_file(*["true"] * 300, meet.format("a", "b"), *["true"] * 300,
                            meet.format("b", "a"))).check()


def test_a_reader_that_has_gone_stops_the_farm_quietly():
    started = farm("--range", "1-1000000", "echo", stdout=subprocess.PIPE)
    started.popen.stdout.readline()
    started.popen.stdout.close()
    assert (started.wait().code, started.err) == (141, "")


def test_a_terminal_gets_a_bar_with_an_estimate():
    ours, theirs = pty.openpty()
    started = farm("-j", 1, "--range", "1-999", "[ -e go ] || sleep .2 # {}", stderr=theirs)
    os.close(theirs)
    shown = bytearray()
    wait_until(lambda: shown.extend(os.read(ours, 4096)) or b" left" in shown)
    started.popen.terminate()
    started.wait()
    os.close(ours)
    assert re.search(rb"\r\[#*-+\] \d+ of 999 done, 1 host, about \w+ left", shown)


def test_the_summary_groups_failures_by_the_programs_own_words():
    write_program("solver", """
        [ $1 -le 2 ] && echo "ERROR: case-$1.msh has no cells" || echo 'ERROR: no licence'
        exit 3""")
    task_file("./solver 1", "./solver 2", "./solver 3", "muster run ./solver 4")
    done = farm("tasks").wait()
    assert {group["tasks"]: group["summary"] for group in report()["failures"]} == {
        "1-2": "exited with status 3: ERROR: case-1.msh has no cells",
        "3": "exited with status 3: ERROR: no licence", "4": "failed under MPI: ERROR: no licence"}
    assert "muster: 2 tasks exited with status 3: ERROR: case-1.msh has no cells [" in done.err
