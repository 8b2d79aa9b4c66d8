"""sbatch, srun and salloc."""

import os
import pty
import re
from pathlib import Path

import pytest

from tests.harness.jobs import placement, write_script
from tests.harness.libraries import LIBRARIES
from tests.harness.processes import wait_until


def sbatch(cluster, script, *options, **how):
    Path("job.sh").write_text(f"#!/bin/bash\n{script}\n")
    return cluster.start("sbatch", "--parsable", *options, "job.sh", **how).check().out.strip()


def output_of(cluster, script, *options, **how):
    return cluster.output(sbatch(cluster, script, *options, **how))


def test_srun_fills_the_job_and_the_output_is_in_slurm_n_out(cluster, built):
    Path("job.sh").write_text(f"#!/bin/sh\nsrun {built('ring', 'openmpi4')}\n")
    said = cluster.start("sbatch", "-N2", "-n16", "--wait", "job.sh").check().out
    job = re.fullmatch(r"Submitted batch job (\d+)\n", said)[1]
    assert placement(Path(f"slurm-{job}.out").read_text()) == ["n1"] * 8 + ["n2"] * 8


@pytest.mark.parametrize("distribution, hosts", [("block", "1122"), ("cyclic", "1212")])
def test_intel_mpi_is_not_misled_by_the_steps_variables(cluster, built, distribution, hosts):
    program = built("whoami", "intel")
    text = output_of(cluster, f"srun -m {distribution} -n4 {program}; srun -m {distribution} -n4 "
                     "bash -c 'echo rank $SLURM_PROCID of $SLURM_NTASKS on $SLURMD_NODENAME'",
                     "-N2", "-n9", env={"I_MPI_WAIT_MODE": 1})
    assert text.count("sharing 2") == 4
    assert placement(text) == [f"n{digit}" for digit in hosts]


@pytest.mark.parametrize("options, code, words", [
    ("--frob", 255, "--frob"), ("--time=soon", 255, "soon"), ("--mem=1.5G", 255, "1.5G"),
    ("-p nowhere", 1, "Invalid partition name specified"),
    ("-N9", 1, "Requested node configuration is not available"),
    ("--tmp=900T", 1, "Requested node configuration is not available"),
    ("-C odd", 1, "Invalid feature specification"), ("-w n9", 1, "Invalid node name specified"),
    ("--gres=fpga:1", 1, "Invalid generic resource"), ("-G a100:1", 1, "Invalid generic resource"),
    ("-L solver", 1, "Invalid license specification"),
    ("-p small -t 3:00:00", 1, "Requested time limit is invalid"),
    ("-t 10 --deadline=now+5minutes", 1, "Requested time limit is invalid"),
    ("-o /dev/null/out", 1, "/dev/null"), ("-N3 -w n2 -x n2", 1, "both required and excluded"),
    ("--time-min=10 --deadline=now+5minutes", 1, "Invalid time-min specification"),
])
def test_refusals(cluster, options, code, words):
    refused = cluster.start("sbatch", *options.split(), "--wrap", "true").wait()
    assert (refused.code, refused.out) == (code, "")
    assert refused.err.startswith("sbatch: error: ") and words in refused.err


def test_a_deadline_cuts_the_time_limit_or_cancels_the_job(cluster):
    shown = output_of(cluster, "scontrol show job $SLURM_JOB_ID", "-t60", "--time-min=1",
                      "--deadline=now+630")
    assert "TimeLimit=00:10:" in shown and "TimeMin=00:01:00" in shown
    late = cluster.finish(sbatch(cluster, "true", "--hold", "-t1", "--deadline=now+65"))
    assert late["state"] == "cancelled" and "deadline" in late["reason"]


def test_wait_gives_the_scripts_status_and_1_after_a_signal(cluster):
    assert cluster.start("sbatch", "-W", "--wrap", "exit 3").wait().code == 3
    assert cluster.start("sbatch", "-W", "--wrap", "kill -9 $$").wait().code == 1


def test_a_script_on_stdin_with_windows_line_ends(cluster):
    Path("job").write_bytes(
        b"\xef\xbb\xbf#SBATCH -o out\r\necho $SLURM_JOB_NAME\r\n#SBATCH -n2\r\n")
    with open("job") as script:
        submitted = cluster.start("sbatch", "--wait", stdin=script).check()
    assert Path("out").read_bytes() == b"sbatch\n"
    assert "stdin:3: this #SBATCH line is ignored" in submitted.err


def test_an_arrays_files_and_variables(cluster):
    job = sbatch(cluster, "echo $SLURM_ARRAY_{JOB_ID,TASK_ID,TASK_MIN,TASK_MAX,TASK_STEP}",
                 "--array=2-6:2", "--wait")
    assert Path(f"slurm-{job}_4.out").read_text() == f"{job} 4 2 6 2\n"


def test_export(cluster):
    env = {"A": 1, "B": 2}
    assert output_of(cluster, "echo $A,$B,$C", "--export=ALL,C=3", env=env) == "1,2,3\n"
    assert output_of(cluster, "srun sh -c 'echo $A,$B'", "--export=B", env=env) == ",2\n"


def test_steps_are_numbered_and_share_the_job_side_by_side(cluster):
    text = output_of(cluster, """
        hold() { srun -n1 --exact sh -c "touch $1; until [ -e go ]; do sleep .1; done"; }
        hold a & hold b &
        until [ -e a ] && [ -e b ]; do sleep .1; done
        srun -n1 --immediate=1 true 2>errors || echo refused
        srun -n1 --overlap printenv SLURM_STEP_ID
        touch waiting; srun -n2 -l printenv SLURM_STEP_ID >last 2>waiting &
        until grep -q exact waiting; do sleep .1; done
        touch go; wait; sort last""", "-n2", "-N1")
    assert text.splitlines() == ["refused", "2", "0: 3", "1: 3"]
    assert "step creation temporarily disabled" in Path("waiting").read_text()
    assert "give each of them --exact" in Path("waiting").read_text()


def test_a_step_waits_for_memory_and_is_refused_more_than_the_job_has(cluster):
    text = output_of(cluster, """
        srun -n1 --exact --mem=60 sh -c 'touch up; until [ -e go ]; do sleep .1; done' &
        until [ -e up ]; do sleep .1; done
        for mib in 40 41 101; do srun -n1 --exact --mem=$mib -I echo $mib 2>&1; done
        touch go; wait""", "-N1", "-n2", "--mem=100")
    fits, waits, refused = text.splitlines()
    assert fits == "40" and "nodes are busy" in waits and "Memory required by task" in refused


def test_a_step_has_all_the_cpus_unless_it_is_exact(cluster):
    script = "for how in '' --exact -c2; do srun -n1 $how printenv SLURM_CPUS_ON_NODE; done"
    assert output_of(cluster, script, "-N1", "-n4").split() == ["4", "1", "2"]


def test_sruns_exit_codes(cluster):
    text = output_of(cluster, """
        exec 2>errors
        srun sh -c 'exit $((SLURM_PROCID * 2 + 1))'; echo $?
        srun sh -c 'kill -SEGV $$'; echo $?
        srun ./absent; echo $?
        srun -n3 true; echo $?""", "-n2")
    assert text.split() == ["3", "139", "2", "1"]
    assert "More processors requested than permitted" in Path("errors").read_text()


def test_a_file_for_each_task_and_several_programs(cluster):
    Path("programs").write_text("0 echo boss\n* echo worker %o\n")
    job = sbatch(cluster, "srun -o %j.%s-%2t.%N --multi-prog programs", "-N2", "-n2", "--wait")
    assert Path(f"{job}.0-00.n1").read_text() == "boss\n"
    assert Path(f"{job}.0-01.n2").read_text() == "worker 1\n"


def test_an_unfinished_line_of_one_task_leaves_anothers_file_alone(cluster):
    sbatch(cluster, "srun -l -o part.%t printf x", "-n2", "--wait")
    assert [Path(f"part.{task}").read_text() for task in (0, 1)] == ["0: x", "1: x"]


def test_a_warning_signal_goes_to_the_tasks_and_not_to_the_script(cluster):
    task = "trap 'echo warned; exit 0' USR2; while :; do sleep .1; done"
    assert "warned" in output_of(cluster, f'srun sh -c "{task}"', "-t1", "--signal=USR2@99")


def test_a_singleton_waits_for_its_namesakes(cluster):
    first = sbatch(cluster, "true", "-J", "one", "--hold")
    second = sbatch(cluster, "true", "-J", "one", "-d", "singleton")
    assert cluster.job(second)["reason"] == f"waiting for job {first} to end"


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_librarys_own_mpiexec_needs_no_ssh(cluster, built, library):
    ring = built("ring", library)
    text = output_of(cluster, f"{LIBRARIES[library].mpiexec} -n 2 {ring}", "-N2", "-n2",
                     env={"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1})
    assert placement(text) == ["n1", "n2"]


def test_srun_outside_a_job_makes_one(cluster):
    ran = cluster.start("srun", "-N2", "-l", "-J", "alone", "sh", "-c", "hostname; exit 4").wait()
    assert (ran.code, ran.lines) == (4, ["0: n1", "1: n2"])
    assert [job["state"] for job in cluster.ask("jobs", "--all") if job["name"] == "alone"] == [
        "failed"]


def test_salloc_runs_its_command_here_and_its_steps_there(cluster):
    ran = cluster.start(
        "salloc", "-N2", "sh", "-c",
        "hostname; echo $SLURM_JOB_NODELIST; srun hostname; mpirun hostname").check()
    assert ran.lines == ["head", "n1", "n1", "n2", "n2", "n[1-2]"]
    job = re.search(r"Granted job allocation (\d+)", ran.err)[1]
    assert cluster.job(job)["state"] == "completed"


def test_salloc_and_srun_take_components(cluster):
    ran = cluster.start("salloc", "-Q", "-wn3", "-n2", ":", "-wn1", "-c3", "sh", "-c",
                        "srun -l hostname : printenv SLURM_CPUS_PER_TASK").check()
    assert ran.lines == ["0: n3", "1: n3", "2: 3"]
    assert cluster.start("srun", "-lwn2", "hostname", ":", "-wn1", "hostname").check().lines == [
        "0: n2", "1: n1"]


def test_an_allocation_does_not_outlive_a_killed_salloc(cluster):
    held = cluster.start("salloc", "sleep", 1000).await_output("Granted")
    held.popen.kill()
    assert cluster.finish(held.err.split()[-1])["state"] == "cancelled"


@pytest.mark.parametrize("command", [["srun", "--pty", "sh"], ["qsub", "-I", "-S", "/bin/sh"]])
def test_a_shell_on_a_terminal(cluster, command):
    screen, terminal = pty.openpty()
    shell = cluster.start(*command, stdin=terminal)
    shell.await_output("# ")
    os.write(screen, b'test -t 0 && echo "on $(hostname)"; exit 5\n')
    assert shell.wait().code == 5 and "on n1" in shell.out
    wait_until(lambda: not cluster.ask("jobs"))
    os.close(screen)
    os.close(terminal)


def test_inside_a_sites_own_job_the_shims_give_way(cluster, folder):
    write_script("site/srun", "#!/bin/sh\necho the site has \"$@\" >>called; exit 1\n")
    write_script("site/squeue", "#!/bin/sh\nexit 1\n")
    shims, rest = str(cluster.env["PATH"]).split(":", 1)
    env = {"PATH": f"{shims}:{folder}/site:{rest}", "SLURM_JOB_ID": 1, "SLURM_JOB_NODELIST": "n1"}
    cluster.start("srun", "x", env=env).wait()
    cluster.start("mpirun", "--timeout", "2s", "true", env=env).wait()
    assert Path("called").read_text().startswith("the site has x\nthe site has --job-name=muster")


@pytest.mark.parametrize("inherited", [None, "/tmp", "/no/such/folder"])
def test_a_job_has_a_tmpdir_of_its_own_until_it_ends(cluster, users, inherited, monkeypatch):
    monkeypatch.delenv("TMPDIR", raising=False)
    script = 'mkdir $TMPDIR/a; stat -c "%U %a" $TMPDIR; srun sh -c \'cd "$TMPDIR" && pwd\''
    owner, first, second = output_of(cluster, script, "-N2", user=users[0],
                                     env={"TMPDIR": inherited} if inherited else {}).splitlines()
    assert owner == f"{users[0]} 700"
    assert first == second and first.startswith("/tmp/") and not Path(first).exists()


def test_a_tmpdir_that_the_submitter_chose_is_kept(cluster, folder):
    output_of(cluster, "touch $TMPDIR/result", env={"TMPDIR": folder})
    assert (folder / "result").exists()


def test_mpiruns_ranks_keep_the_jobs_variables_on_every_node(cluster, folder):
    script = ("export SLURM_TMPDIR=/scratch/j\nmpirun sh -c "
              "'echo $SLURM_JOB_ID:$SLURM_SUBMIT_DIR:$SLURM_CPUS_PER_TASK:$SLURM_TMPDIR'")
    job = sbatch(cluster, script, "-N2", "--ntasks-per-node=1", "-c2")
    assert cluster.output(job).splitlines() == [f"{job}:{folder}:2:/scratch/j"] * 2


@pytest.mark.parametrize("layout", ["-ppn 2", "--map-by node"])
def test_intel_mpi_is_not_misled_by_the_variables_that_mpirun_keeps(cluster, built, layout):
    text = output_of(cluster, f"mpirun -n 4 {layout} {built('whoami', 'intel')}", "-N2", "-n9",
                     env={"I_MPI_WAIT_MODE": 1})
    assert text.count("sharing 2") == 4


def test_test_only_gives_the_start_that_the_job_is_then_promised(cluster):
    def test_only(*options):
        return cluster.start("sbatch", "--test-only", *options, "--wrap", "true",
                             env={"TZ": "UTC"}).check().err
    wide = cluster.submit("echo began; sleep 1000", "-N", 3, "--exclusive", "-t", "1h")
    cluster.await_output(wide, "began")
    foretold = test_only("-t", 5)
    assert "no expected start: it depends on" in test_only("-d", f"afterok:{wide}")
    job = cluster.submit("true", "-t", "5m")
    assert job == wide + 1
    assert f"Job {job} to start at {cluster.ask('why', job)['expected_start'][:19]} " in foretold
