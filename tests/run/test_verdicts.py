"""A job that fails says why."""

import os
import re
import signal
from pathlib import Path

import pytest

from tests.harness.cgroups import memory_cgroup
from tests.harness.jobs import report
from tests.harness.libraries import DEBIANS
from tests.harness.processes import Process
from tests.run.launching import SAY_PLACE, culprit, run_here, run_on, shell


@pytest.mark.parametrize("library", DEBIANS)
@pytest.mark.parametrize("mode, cause, code, words", [
    ("segv", "app-crash", 139, "SIGSEGV (segmentation fault) in fault_segv at fault.c:"),
    ("abort", "app-abort", 7, "called MPI_Abort with code 7"),
    ("exit", "app-exit", 3, "exited with status 3"),
    ("no-finalize", "app-exit", 1, "without calling MPI_Finalize"),
    ("hang", "hang", 124, "fault_hang at fault.c:"),
])
def test_each_fault_of_a_rank(hosts, built, library, mode, cause, code, words):
    job = run_on(hosts, "n1:1,n2:2,n3:1", "--hang-after", "3s" if mode == "hang" else "1h",
                 built("fault", library), mode, 2).wait()
    assert (*culprit(), job.code) == (cause, 2, "n2", code), job
    verdict = job.err[job.err.rindex("muster: "):]
    assert words in verdict.splitlines()[0] and len(verdict.splitlines()) < 12


@pytest.mark.parametrize("library", DEBIANS)
def test_a_kill_for_memory(hosts, built, library):
    with memory_cgroup(400 << 20) as enter:
        job = run_on(hosts, "n[1-3]:1", built("fault", library), "oom", 1, preexec_fn=enter).wait()
        hosts.await_clean()
    assert (*culprit(), job.code) == ("out-of-memory", 1, "n2", 137), job


def test_a_kill_from_outside_is_not_taken_for_a_lack_of_memory():
    job = run_here("-n", 2, *shell(f"{SAY_PLACE}; exec sleep 1000")).await_output("pid", 2)
    os.kill(int(job.lines[1].split()[-1]), signal.SIGKILL)
    assert job.wait().code == 137
    assert culprit()[:2] == ("unknown", 1)


def test_the_time_limit():
    assert run_here("-n", 2, "--time-limit", "500ms", "sleep", 1000).wait().code == 124
    assert culprit() == ("time-limit", None, None)


def test_a_dev_shm_that_fills_during_the_run(make_hosts):
    hosts = make_hosts(2)
    hosts.start("mount", "-o", "remount,size=64m", "/dev/shm", on="n2").check()
    job = run_on(hosts, "n[1-2]:1", *shell("[ $MUSTER_RANK = 0 ] || cat /dev/zero >/dev/shm/big"))
    assert job.wait().code == 75
    assert culprit() == ("shared-memory", 1, "n2")


def test_the_report_of_a_success():
    run_here("-n", 1, "true").check()
    verdict = report()
    expected = {"cause": "none", "rank": None, "host": None, "evidence": [], "replaced_hosts": []}
    assert {key: verdict[key] for key in expected} == expected
    assert "1 rank of true" in verdict["summary"]


def test_a_ranks_last_words_are_read_for_a_deeper_cause():
    said = "./a: error while loading shared libraries: libimf.so: cannot open shared object file"
    assert run_here("-n", 1, *shell(f"echo '{said}' >&2; exit 127")).wait().code == 127
    assert culprit()[0] == "missing-library"


def test_keep_going_lets_the_other_ranks_finish():
    script = "[ $MUSTER_RANK = 1 ] && { echo $$ >pid; exit 4; }; " \
             "until [ -s pid ] && ! kill -0 $(cat pid) 2>&-; do sleep .1; done; sleep .5; echo done"
    job = run_here("-n", 2, "--keep-going", *shell(script)).wait()
    assert (job.code, job.out) == (4, "done\n")


def compile_c(source, *flags):
    Path("prog.c").write_text(source)
    Process(["gcc", "-g", *flags, "prog.c", "-o", "prog"]).check()
    return "./prog"


CRASH = "int main(void) {\n  return *(volatile int*)0;\n}\n"


def test_the_stack_of_a_crash_under_a_wrapper_script():
    job = run_here("-n", 1, *shell(f"{compile_c(CRASH)}; exit $?")).wait()
    assert (job.code, report()["stack"]) == (139, ["#0 main at prog.c:2"])


def test_the_stack_of_an_overflow():
    endless = "int dive(int n) { return dive(n + 1) + n; }\nint main(void) { return dive(0); }\n"
    assert run_here("-n", 1, compile_c(endless)).wait().code == 139
    assert report()["stack"][0] == "#0 dive at prog.c:1" and len(report()["stack"]) < 20


def test_stacks_can_be_turned_off():
    job = run_here("-n", 1, "--no-stack", *shell(f"echo [$LD_PRELOAD]; exec {compile_c(CRASH)}"))
    assert (job.wait().code, job.out, report()["stack"]) == (139, "[]\n", [])


def test_a_programs_own_handler_still_recovers():
    source = """#include <setjmp.h>
        #include <signal.h>
        static sigjmp_buf back;
        static void recover(int signal) { siglongjmp(back, signal); }
        int main(void) {
          if (signal(SIGSEGV, recover) != SIG_DFL) return 2;
          return sigsetjmp(back, 1) ? 0 : *(volatile int*)0 + 1;
        }"""
    run_here("-n", 1, compile_c(source)).check()


def test_address_sanitizer_still_reports():
    job = run_here("-n", 1, compile_c(CRASH, "-fsanitize=address")).wait()
    assert job.code != 0
    assert re.search(r"AddressSanitizer: SEGV.*#0 \S+ in main", job.err, re.S)


def test_gdb_still_sees_the_crash():
    job = run_here("-n", 1, "gdb", "-batch", "-ex", "run", "-ex", "bt", compile_c(CRASH)).check()
    assert re.search(r"received signal SIGSEGV.*#0 .*main \(\) at prog.c:2", job.out, re.S)
