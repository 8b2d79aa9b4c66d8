"""The verdict on a run holds the program's own explanation."""

from pathlib import Path

import pytest

from tests.harness.jobs import report, write_program
from tests.harness.libraries import DEBIANS
from tests.harness.processes import Process
from tests.run.launching import culprit, run_here, run_on, shell

WORDS = "the grid has no cells"


def test_words_on_a_stdout_that_the_script_has_redirected():
    write_program("solver", f"seq 50000; echo 'ERROR: {WORDS}'; exit 3")
    job = Process(shell("muster run -n 2 ./solver >/dev/null")).wait()
    assert job.code == 3 and job.err.count(WORDS) == 1
    assert f"exited with status 3: ERROR: {WORDS} [app-exit" in job.err.splitlines()[0]


def test_the_rank_that_spoke_is_named_though_another_left(hosts):
    script = f"""
        [ $MUSTER_RANK = 0 ] && echo 'ERROR: {WORDS}' && touch said && exec sleep 1000
        until [ -e said ]; do sleep 0.05; done; exit 3"""
    assert run_on(hosts, "n[1-2]:1", *shell(script)).wait().code == 3
    assert culprit() == ("app-exit", 0, "n1")
    assert report()["summary"] == ("rank 1 on n2 exited with status 3, "
                                   f"and rank 0 on n1 said: ERROR: {WORDS}")


@pytest.mark.parametrize("library", DEBIANS)
@pytest.mark.parametrize("how", ["abort", "wait"])
def test_words_that_were_never_flushed(built, library, how):
    job = run_here("-n", 2, built("unflushed", library), how).wait()
    assert job.code == 3 and job.out.count(WORDS) == 1
    assert WORDS in report()["summary"]


def test_words_in_a_file_of_the_ranks_own_on_a_disk_of_its_hosts_own(hosts):
    Path("scratch").mkdir()
    hosts.start("mount", "-t", "tmpfs", "none", Path("scratch").resolve(), on="n2").check()
    script = f"""
        [ $MUSTER_RANK = 0 ] && exec sleep 1000
        echo 'ERROR: from another rank' >scratch/error.000$((MUSTER_RANK + 6))
        printf 'FATAL CALLED\\n {WORDS}\\n' >scratch/error.000$MUSTER_RANK; exit 1"""
    try:
        run_on(hosts, "n[1-2]:1", *shell(script)).wait()
    finally:
        hosts.start("umount", Path("scratch").resolve(), on="n2").check()
    assert report()["summary"] == ("rank 1 on n2 exited with status 1, "
                                   f"and scratch/error.0001 had just said: {WORDS}")


def test_a_file_from_before_the_run_is_not_quoted():
    Path("old.log").write_text(f"ERROR: {WORDS}\n")
    Process(["touch", "-d", "-1 second", "old.log"]).check()
    run_here("false").wait()
    assert report()["summary"].endswith("exited with status 1")
    assert "it reported no error" in report()["advice"]


def test_words_reach_a_terminal_as_text():
    job = run_here(*shell(f"printf 'ERROR: {WORDS} \\033]0;x\\007\\n'; exit 1")).wait()
    assert WORDS in job.err and "\033" not in job.err and "\007" not in job.err


def test_a_crash_under_an_interpreter_gets_no_advice_on_sanitizers():
    run_here("/usr/bin/python3", "-c", "import ctypes; ctypes.string_at(0)").wait()
    assert culprit()[0] == "app-crash" and "interpreter" in report()["advice"]


def test_a_login_script_that_reads_stdin_is_named(hosts):
    write_program("rsh", f'host=$1; shift; exec {hosts.ssh} "$host" "read answer; $*"')
    job = hosts.start("muster", "run", "--rsh", "./rsh", "--hosts", "n1", "true").wait()
    assert job.code == 75 and "login script" in job.err.splitlines()[0]
    assert "version" not in job.err
