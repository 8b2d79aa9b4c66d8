"""`muster why JOBID`: against a real Slurm with no accounting, and a stand-in for sacct."""

import subprocess

import pytest

from tests.harness.jobs import write_program
from tests.harness.processes import ROOT, wait_until


@pytest.fixture
def slurm(why, make_slurm):
    """Runs a Slurm command on the head node, where `why` then runs too."""
    why.environment.update(make_slurm(2).hosts.env)
    why.prefix = [ROOT / "tests/testbed/testbed", "on", "head"]
    return lambda *command: subprocess.check_output(
        [*why.prefix, *command], env=why.environment, cwd=why.folder, text=True).strip()


def test_a_job_is_found_by_its_id_without_accounting(why, slurm):
    (why.folder / "my logs").mkdir()
    job = slurm("sbatch", "--parsable", "-N2", "-J", "crash", "-e", "my logs/%x.%j.txt", "--wrap",
                "ulimit -c 0; srun sh -c '[ $SLURM_PROCID = 0 ] || kill -SEGV $$'")
    wait_until(lambda: not slurm("squeue", "-hj", job))
    verdict = why.verdict(job)
    assert (verdict["cause"], verdict["rank"], verdict["host"]) == ("app-crash", 1, "n2")
    assert verdict["evidence"][0]["file"].endswith(f"my logs/crash.{job}.txt")


def test_of_an_array_the_failed_task_is_taken(why, slurm):
    job = slurm("sbatch", "--parsable", "--array=0-2", "--wrap",
                "exit $((SLURM_ARRAY_TASK_ID == 1 ? 3 : 0))")
    wait_until(lambda: not slurm("squeue", "-hj", job))
    verdict = why.verdict(job)
    assert (verdict["cause"], "status 3" in verdict["summary"]) == ("app-exit", True)
    assert any(f"{job}_1" in note for note in verdict["notes"])
    assert why.verdict(f"{job}_2")["cause"] == "none"


def test_a_job_that_never_ran_has_only_its_record(why, slurm):
    job = slurm("sbatch", "--parsable", "--hold", "--wrap", "true")
    assert why.verdict(job)["summary"].startswith("the job is still pending")
    slurm("scancel", job)
    assert why.verdict(job)["cause"] == "cancelled"


def test_a_forgotten_job_is_found_by_the_name_of_its_log(why):
    why.environment["PATH"] = str(why.folder)
    assert "no job 77 that Slurm remembers" in why.complaint("77")
    (why.folder / "slurm-177.out").write_text("write: Disk quota exceeded\n")
    (why.folder / "job.e77").write_text("=>> PBS: job killed: walltime 61 exceeded limit 60\n")
    assert why.verdict("77")["cause"] == "time-limit"


def test_accounting_explains_a_bare_kill(why):
    (why.folder / "run").mkdir()
    (why.folder / "run/slurm-77.out").write_text("srun: error: n2: task 5: Killed\n")
    write_program(why.folder / "sacct", f"""
case "$*" in *StdOut*) echo 'sacct: error: Invalid field requested: "StdOut"' >&2; exit 1 ;; esac
echo '77\t77\tFAILED\t1:0\t00:01:00\t01:00:00\t\t4G\tn[1-2]\tjob\tuser\t{why.folder}/run'
echo '77.0\t77.0\tOUT_OF_MEMORY\t0:125\t00:01:00\t\t4190000K\t\tn[1-2]\tsolver\t\t'
""")
    why.environment["PATH"] = str(why.folder)
    verdict = why.verdict("77")
    assert (verdict["cause"], verdict["rank"], verdict["host"]) == ("out-of-memory", 5, "n2")
    assert "MaxRSS=4190000K" in verdict["evidence"][0]["text"]
