"""What a rank inherits, and where it is placed."""

import os
import resource
from pathlib import Path

import pytest

from tests.harness.jobs import placement, write_script
from tests.harness.processes import Process
from tests.run.launching import SAY_PLACE, run_here, run_on, shell

CPUS = sorted(os.sched_getaffinity(0))
SAY_CPUS = shell("echo $MUSTER_RANK $(sed -n 's/^Cpus_allowed_list:\t//p' /proc/$$/status)")
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")


def test_every_host_gets_the_directory_umask_and_limits(hosts, folder):
    def restrict():
        os.umask(0o027)
        resource.setrlimit(resource.RLIMIT_NOFILE, (777, 999))
    job = run_on(hosts, "n[1-2]:1", *shell("echo $(pwd -P) $(umask) $(ulimit -n) $(ulimit -Hn)"),
                 preexec_fn=restrict).check()
    assert job.lines == [f"{folder} 0027 777 999"] * 2


def test_variables_and_arguments_arrive_byte_for_byte(hosts):
    odd = os.fsdecode(b"two\nlines $(false) '\" \xff")
    job = run_on(hosts, "n2:1", *shell('printf "%s|%s|%s" "$ODD" "$1" "$2"'), "sh", odd, "",
                 env={"ODD": odd}).check()
    assert job.raw_out == os.fsencode(f"{odd}|{odd}|")


def test_a_launchers_variables_and_those_of_this_host_are_hidden(hosts):
    hidden = {"SLURM_NTASKS": 9, "PMIX_STALE": 1, "OMPI_MCA_ess": "x", "CUDA_VISIBLE_DEVICES": 3}
    names = {line.split("=")[0] for line in run_on(hosts, "n1:1", "env", env=hidden).check().lines}
    assert "PATH" in names and not names & set(hidden)
    asked = run_on(hosts, "n1:1", "-x", "SLURM_NTASKS", "env", env=hidden).check()
    assert "SLURM_NTASKS=9" in asked.lines
    assert "CUDA_VISIBLE_DEVICES=3" in run_here("-n", 1, "env", env=hidden).check().lines


@pytest.mark.parametrize("names, options, expected", [
    ("n1:2,n2:2", ["-n", 3], "n1 n1 n2"),
    ("n1:2,n2:1,n3:2", ["--place", "round-robin"], "n1 n2 n3 n1 n3"),
    ("n[1-2]:1", ["--per-host", 3], "n1 n1 n1 n2 n2 n2"),
    ("n[1-2]:4", ["--cpus-per-rank", 2], "n1 n1 n2 n2"),
    ("n[1-3]:1", ["--spares", 1], "n1 n2"),
    ("n1,n2,n1", [], "n1 n2 n1"),
])
def test_placement(hosts, names, options, expected):
    job = run_on(hosts, names, *options, *shell(SAY_PLACE)).check()
    assert placement(job.out) == expected.split()


def test_a_host_with_no_count_has_a_slot_for_each_core(hosts):
    siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    cores = len({Path(siblings.format(cpu)).read_text() for cpu in CPUS})
    assert placement(run_on(hosts, "n1", *shell(SAY_PLACE)).check().out) == ["n1"] * cores


@pytest.mark.parametrize("saved", [
    b"n1:2\nn2:1\n",
    b"# mine\nn1 slots=2 max_slots=4\nn2 slots=1  # small\n",
    b"n1\nn1\nn2",
    b"\xef\xbb\xbfn1:2\r\n\r\nn2:1\r\n",
])
def test_host_files(hosts, saved):
    Path("hosts").write_bytes(saved)
    job = hosts.start("muster", "run", "--rsh", hosts.ssh, "--hostfile", "hosts", *shell(SAY_PLACE))
    assert placement(job.check().out) == ["n1", "n1", "n2"]


def test_only_crowded_ranks_are_told_to_yield():
    say = shell("echo ${OMPI_MCA_mpi_yield_when_idle:-no} ${I_MPI_WAIT_MODE:-no}")
    assert run_here("-n", 1, *say).check().lines == ["no no"]
    assert set(run_here("-n", len(CPUS) + 1, *say).check().lines) == {"1 1"}


@needs_two_cpus
def test_binding_gives_each_rank_its_own_cpu_and_is_shown():
    job = run_here("-n", 2, "--bind", "thread", "--show-binding", *SAY_CPUS).check()
    cpus = [line.split()[1] for line in job.lines]
    assert len(set(cpus)) == 2 and set(map(int, cpus)) <= set(CPUS)
    assert f"rank 1 on {os.uname().nodename} is bound to CPUs {cpus[1]}" in job.err


@needs_two_cpus
def test_more_threads_than_a_rank_has_cpus_get_a_hint():
    def errors(threads):
        return run_here("-n", 2, "--bind", "thread", "true",
                        env={"OMP_NUM_THREADS": threads}).check().err
    assert errors(4).count("give it more with -c 4") == 1 and errors(1) == ""


@pytest.mark.parametrize("level", ["core", "numa", "socket"])
def test_binding_stays_within_the_cpus_that_we_were_given(level):
    job = run_here("-n", 2, "--bind", level, *SAY_CPUS,
                   preexec_fn=lambda: os.sched_setaffinity(0, CPUS[-1:])).check()
    assert job.lines == [f"0 {CPUS[-1]}", f"1 {CPUS[-1]}"]


@needs_two_cpus
def test_warns_of_ranks_pinned_to_one_core():
    job = run_here("-n", 2, "taskset", "-c", CPUS[0], "sleep", 1000)
    job.await_output("2 ranks are pinned to one core").popen.terminate()
    job.wait()


def test_mpirun_takes_the_flags_of_hydra_and_of_open_mpi(hosts, built):
    shims = Path(Process(["muster", "shims"]).check().out.strip())
    write_script("bin/ssh", hosts.ssh.read_text())
    env = {"PATH": f"{Path('bin').absolute()}:{os.environ['PATH']}"}
    Path("machines").write_text("n1\nn2\n")
    hydra = hosts.start(shims / "mpiexec", "-f", "machines", "-ppn", 2, "-np", 3, "-genv", "A", 1,
                        *shell(f'[ "$A" = 1 ] && exec {built("ring")}'), env=env).check()
    assert placement(hydra.out) == ["n1", "n1", "n2"]
    open_mpi = hosts.start(shims / "mpirun", "--host", "n1:2,n2:2", "--map-by", "node", "--bind-to",
                           "none", "--mca", "btl", "self,tcp", "-x", "B=2",
                           *shell(f'[ "$B$OMPI_MCA_btl" = 2self,tcp ] && {SAY_PLACE}'), env=env)
    assert placement(open_mpi.check().out) == ["n1", "n2", "n1", "n2"]
