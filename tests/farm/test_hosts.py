"""Farms on several hosts, some of which fail."""

from collections import Counter
from pathlib import Path

from tests.farm.farming import farm_on, lines_of, recorded, runs, task_file
from tests.harness.jobs import report, write_script
from tests.harness.processes import wait_until


def test_a_thousand_tasks_outlive_a_host_and_the_leader(make_hosts):
    hosts = make_hosts(6)
    # The gates keep the farm from ending before each fault has struck. They count the tasks that
    # have started, since hosts take short ones in batches, and so not in the order of the list.
    write_script("task", """#!/bin/sh
        echo $1 >>ran
        started=$(wc -l <ran)
        [ $started -le 300 ] || until [ -e cut ]; do touch held.$(hostname); sleep .1; done
        [ $started -le 600 ] || until [ -e killed ]; do sleep .1; done
        echo result $1""")
    arguments = ["n[1-6]:2", "--lost-after", "3s", "--range", "1-1000", "./task"]
    first = farm_on(hosts, *arguments)
    wait_until(Path("held.n4").exists)
    hosts.cut("n4")
    Path("cut").touch()
    first.await_output("n4 was lost")
    # n4 may have run a whole batch, of 130, that the leader never heard of.
    wait_until(lambda: len(lines_of("ran")) > 600 and len(recorded()) >= 450)
    first.popen.kill()
    hosts.await_clean(*hosts.names)
    done_before, runs_before = recorded(), runs()
    Path("killed").touch()

    second = farm_on(hosts, *arguments).check()
    assert (report()["done"], report()["done_before"]) == (1000, len(done_before)), second
    assert all(runs()[str(task)] == runs_before[str(task)] for task in done_before)
    shown = hosts.start("muster", "farm", "--journal", "journal", "--show", "all").check()
    assert shown.out == "".join(f"result {task}\n" for task in range(1, 1001))


def test_a_crashed_host_is_called_again_and_its_task_rerun(hosts):
    started = farm_on(hosts, "n1", task_file("[ -e began ] || { touch began; sleep 600; }"))
    wait_until(Path("began").exists)
    for pid in hosts.pids("n1", "muster-shepherd"):
        hosts.start("kill", pid).check()
    assert "n1 was lost" in started.check().err and "n1 has joined" in started.err


def test_a_stopped_farm_says_which_silent_host_it_waits_for(make_hosts):
    hosts = make_hosts(1)
    farm = farm_on(hosts, "n1:1", "--lost-after", "1m", task_file("touch began; sleep 1000"))
    wait_until(Path("began").exists)
    hosts.cut("n1")
    farm.popen.terminate()
    farm.await_output("waiting for the tasks on n1 to end").popen.terminate()
    assert farm.wait().code == 143


def test_a_host_that_fails_every_task_is_set_aside_for_a_spare(hosts):
    # n2 dawdles until the spare has come. It must not stand still, for it has n1's failures to try.
    script = "case $(hostname) in n1) exit 1;; n2) [ -e go ] || sleep .2;; n3) touch go;; esac # {}"
    done = farm_on(hosts, "n[1-3]:1", "--spares", 1, "--range", "1-300", script).check()
    assert report()["set_aside"] == ["n1"] and "setting n1 aside" in done.err
    assert set(recorded().values()) == {"n2", "n3"}


def test_a_bad_task_runs_once_and_costs_no_host(hosts):
    done = farm_on(hosts, "n[1-3]:1", "--range", "1-30", "echo {} >>ran; [ {} != 17 ]").wait()
    assert (done.code, report()["failed"], report()["set_aside"]) == (1, 1, [])
    assert set(runs().values()) == {1}


def test_a_slow_host_takes_less(hosts):
    # Whichever joins first, n1 gets a task, which lasts until all the others have started.
    write_script("task", """echo $(hostname) >>ran
        case $(hostname) in
          n1) until [ $(wc -l <ran) = 20 ]; do sleep .05; done ;;
          n2) until grep -q n1 ran; do sleep .05; done ;;
        esac""")
    farm_on(hosts, "n1:1,n2:1", "--range", "1-20", "sh", "task").check()
    assert Counter(recorded().values()) == {"n1": 1, "n2": 19}


def test_no_host_at_all(hosts):
    failed = farm_on(hosts, "n8,n9", "--launch-timeout", "2s", task_file("true")).wait()
    assert failed.code == 75 and "no host could join the farm" in failed.err
    assert report()["unfinished"] == 1
