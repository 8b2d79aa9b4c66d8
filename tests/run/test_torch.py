"""What --torch gives the ranks, and what --restarts covers. tests/training has real PyTorch."""

import sys
from pathlib import Path

import pytest

from tests.harness.gpus import amd_machine, nvidia_machine
from tests.harness.jobs import report, write_script
from tests.harness.processes import Process
from tests.harness.training import MEET, met
from tests.run.launching import culprit, run_here, run_on, shell

BAD_GPU = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
SAY_TRY = 'echo "try $MUSTER_RESTART_COUNT: $RANK of $WORLD_SIZE on $(hostname)"'


def column(ranks, name):
    return [rank.get(name) for rank in ranks]


def test_each_rank_gets_what_torchrun_would_give_it(hosts):
    stale = {"MASTER_ADDR": "n3", "MASTER_PORT": 1, "RANK": 9,
             "TORCHELASTIC_USE_AGENT_STORE": "True"}
    job = run_on(hosts, "n1:2,n2:1", "--torch", "--restarts", 4, *MEET, env=stale)
    ranks = met(job.check().out)
    assert column(ranks, "LOCAL_RANK") == ["0", "1", "0"]
    assert column(ranks, "LOCAL_WORLD_SIZE") == ["2", "2", "1"]
    assert column(ranks, "GROUP_RANK") == ["0", "0", "1"]
    assert column(ranks, "OMP_NUM_THREADS") == ["1", "1", None]
    for name, value in {"WORLD_SIZE": "3", "GROUP_WORLD_SIZE": "2", "MASTER_ADDR": "10.77.0.2",
                        "TORCHELASTIC_RESTART_COUNT": "0", "TORCHELASTIC_MAX_RESTARTS": "4",
                        "TORCHELASTIC_USE_AGENT_STORE": "False",
                        "GLOO_SOCKET_IFNAME": None}.items():
        assert column(ranks, name) == [value] * 3


def test_a_laptop_meets_on_loopback_and_what_the_user_sets_stands():
    ranks = met(run_here("--torch", "-n", 2, *MEET, env={"OMP_NUM_THREADS": 3}).check().out)
    assert [(rank["MASTER_ADDR"], rank["OMP_NUM_THREADS"]) for rank in ranks] == [
        ("127.0.0.1", "3")] * 2
    chosen = run_here("--torch", "-n", 1, "-x", "MASTER_PORT=7", "printenv", "MASTER_PORT")
    assert chosen.check().out == "7\n"


def test_hosts_whose_names_resolve_to_loopback_meet_all_the_same(make_hosts):
    hosts = make_hosts(2)
    (hosts.folder / "hosts").write_text("127.0.0.1 localhost\n127.0.1.1 head n1 n2\n")
    for names, address in [("n1:1,n2:1", "10.77.0.2"), ("head:1,n2:1", "10.77.0.1")]:
        ranks = met(run_on(hosts, names, "--torch", *MEET).check().out)
        assert column(ranks, "MASTER_ADDR") == [address] * 2
        assert column(ranks, "GLOO_SOCKET_IFNAME") == ["eth0"] * 2


def test_all_is_renewed_when_the_host_of_rank_0_is_lost(make_hosts):
    hosts = make_hosts(3)
    script = f'{" ".join(MEET)}; [ $MUSTER_RESTART_COUNT = 1 ] || exec sleep 1000'
    job = run_on(hosts, "n[1-3]:1", "--torch", "--spares", 1, "--restarts", 1, "--lost-after", "3s",
                 *shell(script)).await_output("MASTER_PORT", 2)
    before = job.out
    hosts.crash("n1")
    first, second = met(before), met(job.check().out[len(before):])
    assert column(first + second, "MASTER_ADDR") == ["10.77.0.2"] * 2 + ["10.77.0.3"] * 2
    assert column(second, "TORCHELASTIC_RESTART_COUNT") == ["1", "1"]
    assert len(set(column(first + second, "TORCHELASTIC_RUN_ID"))) == 1


@pytest.mark.parametrize("options, visible, expected", [
    ([], {}, [("0", None), ("1", None), ("2", None), ("3", None)]),
    ([], {"ROCR_VISIBLE_DEVICES": "1,3"}, [("0", "1,3"), ("1", "1,3")]),
    (["--per-host", 1], {}, [("0", None)]),
    (["--gpus-per-rank", 2], {}, [("0", "2,3"), ("0", "0,1")])])
def test_there_is_a_rank_for_each_gpu(folder, options, visible, expected):
    ranks = met(run_here("--torch", *options, *MEET, env=amd_machine(folder) | visible).check().out)
    found = [(rank["LOCAL_RANK"], rank.get("ROCR_VISIBLE_DEVICES")) for rank in ranks]
    assert sorted(found) == sorted(expected)


def test_a_rank_is_bound_near_the_gpu_of_its_number(folder):
    env = nvidia_machine(folder) | {"CUDA_VISIBLE_DEVICES": "0,1"}
    shown = run_here("--torch", "--show-binding", "true", env=env).check().err.splitlines()
    assert [line.split()[-1] for line in sorted(shown)] == ["8-15", "0-7"]


def test_a_host_that_has_lost_its_gpus_is_replaced(hosts, folder):
    rsh = write_script("rsh", f'#!/bin/sh\ngpus=0,1; [ "$1" = n1 ] && gpus=\n'
                              f'exec {hosts.ssh} "$1" "export CUDA_VISIBLE_DEVICES=$gpus; $2"\n')
    job = run_on(hosts, "n[1-3]", "--rsh", rsh, "--torch", "--spares", 1, "hostname").check()
    assert job.lines == ["n2", "n2", "n3", "n3"]
    assert "going on without n1: it shows no GPU" in job.err


@pytest.mark.parametrize("code", [
    "import os; os.environ['LOCAL_RANK']",
    "raise ValueError('Error initializing torch.distributed using env:// rendezvous: "
    "environment variable RANK expected, but not set')"])
def test_a_program_that_wanted_the_variables_is_told_of_the_option(code):
    write_script("train.py", code)
    assert run_here("-n", 2, sys.executable, "train.py").wait().code == 1
    assert "muster run --torch" in report()["advice"] and report()["blame"] == "request"


def failing_on_n2(words):
    """In the first try, once every rank has begun."""
    return shell(f'{SAY_TRY}; [ $MUSTER_RESTART_COUNT = 1 ] && exit; touch began.$RANK; '
                 f'[ $(hostname) = n2 ] || exec sleep 1000; '
                 f'until [ -e began.0 ]; do sleep .05; done; echo "{words}" >&2; exit 1')


@pytest.mark.parametrize("words, names, options, again, replaced", [
    (BAD_GPU, "n[1-3]:1", ["--spares", 1], ["0 of 2 on n1", "1 of 2 on n3"], ["n2"]),
    ("ncclSystemError: System call failed", "n[1-3]:1", ["--spares", 1],
     ["0 of 2 on n1", "1 of 2 on n3"], ["n2"]),
    (BAD_GPU, "n[1-2]:1", ["--shrink"], ["0 of 1 on n1"], ["n2"]),
    (BAD_GPU, "n[1-2]:1", [], ["0 of 2 on n1", "1 of 2 on n2"], [])])
def test_a_failed_gpu_or_fabric_is_restarted(hosts, words, names, options, again, replaced):
    job = run_on(hosts, names, "--torch", "--restarts", 1, *options, *failing_on_n2(words)).check()
    assert job.lines[2:] == [f"try 1: {place}" for place in again]
    assert report()["replaced_hosts"] == replaced


def test_a_gpu_that_the_program_has_filled_is_not(hosts):
    words = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"
    job = run_on(hosts, "n[1-2]:1", "--torch", "--restarts", 1, *failing_on_n2(words)).wait()
    assert (job.code, report()["restarts"], culprit()) == (1, 0, ("gpu", 1, "n2"))


def test_a_rank_that_is_slow_to_exit_is_not_taken_for_the_fabric():
    script = ('[ $RANK = 0 ] && { echo "ncclSystemError: System call failed" >&2; touch gone; '
              'exit 1; }; until [ -e gone ]; do sleep .05; done; sleep 1; exit 3')
    job = run_here("--torch", "-n", 2, "--restarts", 1, *shell(script)).wait()
    assert (job.code, report()["restarts"], culprit()[:2]) == (3, 0, ("app-exit", 1))


def test_a_rank_whose_data_loader_died_is_not_taken_for_a_launcher():
    words = "[rank0]: RuntimeError: DataLoader worker (pid 77) is killed by signal: Killed."
    run_here("--torch", "-n", 1, *shell(f'echo "{words}" >&2; exit 1')).wait()
    assert report()["summary"].startswith("rank 0 on ") and report()["notes"] == []


@pytest.mark.waits
def test_a_hang_is_restarted_without_the_host_that_the_others_waited_for(make_hosts, built):
    script = f'[ $MUSTER_RESTART_COUNT = 1 ] && exec hostname; exec {built("fault")} hang 1'
    job = run_on(make_hosts(4), "n[1-4]:1", "--spares", 1, "--restarts", 1, "--restart-on-hang",
                 "--hang-after", "2s", *shell(script)).check()
    assert job.lines[:3] == ["n1", "n3", "n4"]
    assert report()["replaced_hosts"] == ["n2"]


def test_restarting_on_a_hang_needs_a_count():
    job = Process(["muster", "run", "--restart-on-hang", "true"]).wait()
    assert job.code == 2 and "add --restarts" in job.err


@pytest.mark.parametrize("log, rank, headline", [
    ("exception", 3, "rank 3 on n2 did not catch an exception: ValueError: batch 5 has no labels"),
    ("recorded", 2, "rank 2 on n2 did not catch an exception: ValueError: batch 5 has no labels"),
    ("segv", 3, "rank 3 on n2 was killed by SIGSEGV (segmentation fault)"),
    ("gpu", 2, f"rank 2 on n2 failed: {BAD_GPU}")])
def test_the_verdict_on_torchrun_is_that_of_its_worker(hosts, log, rank, headline):
    recorded = Path(__file__).parents[1] / f"why/logs/torchrun-{log}.log"
    run_on(hosts, "n2:1", *shell(f"grep -v ^srun: {recorded} >&2; exit 1")).wait()
    assert (report()["rank"], report()["summary"]) == (rank, headline)
