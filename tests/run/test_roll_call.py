"""Hosts that fail before the ranks start."""

import os
import pty
from pathlib import Path

from tests.harness.jobs import placement, report, write_script
from tests.harness.processes import Process
from tests.run.launching import SAY_PLACE, culprit, run_on, shell


def hide(hosts, host, folder):
    hosts.start("mount", "-t", "tmpfs", "none", folder, on=host).check()


def program_with_own_library():
    Path("lib").mkdir()
    Path("lib/answer.c").write_text("int answer(void) { return 42; }")
    Path("main.c").write_text("int answer(void); int main(void) { return answer() != 42; }")
    Process(shell("gcc -shared lib/answer.c -o lib/libanswer.so && "
                  "gcc main.c -Llib -lanswer -o prog")).check()
    return {"LD_LIBRARY_PATH": Path("lib").absolute()}


def test_an_unreachable_host_is_replaced(make_hosts, built):
    hosts = make_hosts(8)
    hosts.cut("n4")
    job = run_on(hosts, "n[1-8]:1", "--spares", 1, built("ring", "openmpi4")).check()
    assert placement(job.out) == ["n1", "n2", "n3", "n5", "n6", "n7", "n8"]
    assert report()["replaced_hosts"] == ["n4"]
    assert "going on without n4: " in job.err


def test_190_of_200_hosts_with_5_cut_off(make_hosts):
    hosts = make_hosts(200)
    dead = ["n2", "n17", "n32", "n101", "n190"]  # The first three would have been parents.
    hosts.cut(*dead)
    job = run_on(hosts, "n[1-200]:1", "-n", 190, *shell(SAY_PLACE)).check()
    used = set(placement(job.out))
    assert len(used) == 190 and not used & set(dead)
    assert set(dead) <= set(report()["replaced_hosts"])


def test_a_silent_host_is_retried_with_progress_on_a_terminal(make_hosts):
    hosts = make_hosts(3)
    hosts.cut("n2")
    screen, terminal = pty.openpty()
    job = run_on(hosts, "n[1-3]:1", *shell(SAY_PLACE), stderr=terminal)
    os.close(terminal)
    shown = b""
    while b"2 of 3 hosts ready; retrying n2" not in shown:
        shown += os.read(screen, 4096)
    assert job.out == ""
    hosts.mend("n2")
    assert placement(job.check().out) == hosts.names
    os.close(screen)


def test_a_launch_that_cannot_succeed_names_the_hosts(make_hosts):
    hosts = make_hosts(3)
    hosts.cut("n2", "n3")
    job = run_on(hosts, "n[1-3]:1", "--launch-timeout", "8s", *shell(SAY_PLACE)).wait()
    assert (job.code, job.out) == (75, "")
    assert (report()["cause"], report()["hosts"]) == ("launch-connect", ["n2", "n3"])
    hosts.await_clean()


def test_shrink_runs_on_what_is_left(make_hosts):
    hosts = make_hosts(3)
    hosts.cut("n2")
    job = run_on(hosts, "n[1-3]:2", "--shrink", "--launch-timeout", "8s", *shell(SAY_PLACE)).check()
    assert placement(job.out) == ["n1", "n1", "n3", "n3"]


def test_a_shepherd_that_comes_after_its_retry_starts_no_second_rank(hosts):
    ssh = write_script("ssh", f"""#!/bin/sh
        if mkdir first.$1 2>&-; then until [ -e retried.$1 ]; do sleep .01; done; fi
        touch retried.$1; exec {hosts.ssh} "$@" """)
    job = run_on(hosts, "n[1-3]:1", "--rsh", ssh, *shell(SAY_PLACE)).check()
    assert placement(job.out) == hosts.names


def test_a_library_found_through_ld_library_path_works_everywhere(hosts):
    env = program_with_own_library()
    run_on(hosts, "n[1-3]:1", "./prog", env=env).check()


def test_a_library_missing_on_one_host(make_hosts, folder):
    hosts, env = make_hosts(8), program_with_own_library()
    hide(hosts, "n4", "lib")
    assert run_on(hosts, "n[1-8]:1", "./prog", env=env).wait().code == 127
    assert culprit() == ("missing-library", None, "n4")
    assert "libanswer.so" in report()["summary"]
    assert f"head has it in {folder}/lib" in report()["advice"]
    run_on(hosts, "n[1-8]:1", "-n", 7, "./prog", env=env).check()
    assert "libanswer.so" in report()["replaced_because"]["n4"]


def test_a_directory_missing_on_some_hosts(make_hosts):
    hosts = make_hosts(3)
    Path("data/run").mkdir(parents=True)
    for host in ["n1", "n3"]:
        hide(hosts, host, "data")
    assert run_on(hosts, "n[1-3]:1", "--wdir", "data/run", "true").wait().code == 127
    assert report()["hosts"] == ["n1", "n3"] and "head has it" in report()["advice"]


def test_check_finds_a_full_dev_shm_and_starts_nothing(make_hosts):
    hosts = make_hosts(2)
    checked = run_on(hosts, "n[1-2]:2", "touch", "started", command="check").check()
    assert checked.out == "n[1-2] are ready for 4 ranks of touch\n"
    hosts.start(*shell("mount -o remount,size=1m /dev/shm; cat /dev/zero >/dev/shm/big"),
                on="n2").wait()
    assert run_on(hosts, "n[1-2]:2", "touch", "started", command="check").wait().code == 75
    assert culprit() == ("shared-memory", None, "n2")
    assert not Path("started").exists()
