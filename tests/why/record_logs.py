"""Records the logs in logs/ again, by injecting faults under real launchers. Needs root.

    record_logs.py [--mpich5 PREFIX] [--openmpi5 PREFIX] [--intel PREFIX] [--torch PREFIX]
                   [--only REGEX]

What is expected of each log follows from the fault that was injected, never from `muster why`.
"""
import argparse
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
TESTBED = HERE.parent / "testbed"
SOURCES = {"fault": HERE.parent / "programs/fault.c", "mishap": HERE / "programs/mishap.c"}

# Four ranks run on n1, n1, n2 and n2. Each row: the command, the cause, the rank and its host.
RANK_FAULTS = {
    "segv": ("fault segv 2", "app-crash", "2", "n2"),
    "abort": ("fault abort 1", "app-abort", "1", "n1"),
    "exit": ("fault exit 3", "app-exit", "3", "n2"),
    "good": ("mishap none 0", "none", "-", "-"),
    "illegal": ("mishap illegal 3", "illegal-instruction", "3", "n2"),
    "kill": ("mishap kill 2", "unknown", "2", "n2"),
    "assert": ("mishap assert 1", "app-crash", "1", "n1"),
    "bad-rank": ("mishap bad-rank 2", "app-abort", "2", "n2"),
    "malloc": ("mishap malloc 3", "out-of-memory", "3", "n2"),
    "disk": ("mishap disk 2", "disk-full", "2", "n2"),
    "files": ("mishap files 1", "resource-limit", "1", "n1"),
    "no-program": ("absent", "missing-program", "-", "-"),
    "no-library": ("orphan", "missing-library", "-", "-"),
}

OTHER_FAULTS = {
    "fortran-bounds": ("./fortran bounds", "app-crash", "-", "-"),
    "fortran-allocate": ("./fortran allocate", "out-of-memory", "-", "-"),
    "fortran-underflow": ("./fortran underflow", "none", "-", "-"),
    "fortran-stop": ("./fortran stop", "app-exit", "-", "-"),
    "python-exception": ("/usr/bin/python3 -c '{}[1]'", "app-crash", "-", "-"),
    "python-memory": ("/usr/bin/python3 -c 'bytearray(2**60)'", "out-of-memory", "-", "-"),
    "python-library": ("/usr/bin/python3 -c 'import ctypes; ctypes.CDLL(\"libgone.so\")'",
                       "missing-library", "-", "-"),
    "openmpi4-slots": ("mpiexec.openmpi -H n1:1 -n 9 hostname", "too-few-slots", "-", "-"),
    "openmpi4-no-finalize": ("mpiexec.openmpi -H n1:2,n2:2 openmpi4/fault no-finalize 2",
                             "app-exit", "2", "n2"),
    "openmpi4-timeout": ("mpiexec.openmpi --timeout 4 -H n1:2 openmpi4/fault hang 1",
                         "time-limit", "-", "-"),
    "slurm-openmpi-no-pmi": ("srun --mpi=none -n2 openmpi4/mishap", "mpi-mismatch", "-", "-"),
    "slurm-too-many": ("salloc -N1 srun -N2 hostname", "too-few-slots", "-", "-"),
}

# Four workers of torchrun, on n1, n1, n2 and n2. Each row starts with options for srun and for
# train.py.
TORCH_FAULTS = {
    "torchrun-exception": ("", "--fault raise --rank 3", "app-crash", "3", "n2"),
    "torchrun-labelled": ("-l", "--fault raise --rank 0", "app-crash", "0", "n1"),
    "torchrun-recorded": ("--export=ALL,TRAIN_RECORDS_ERRORS=1", "--fault raise --rank 2",
                          "app-crash", "2", "n2"),
    "torchrun-segv": ("", "--fault crash --rank 3", "app-crash", "3", "n2"),
    "torchrun-gpu": ("", "--fault gpu --rank 2", "gpu", "2", "n2"),
}

# Batch scripts, with what is done to the job once it has printed "started".
STEP = "srun -N2 sh -c 'echo started; exec sleep 300'"
BATCH_FAULTS = {
    "slurm-cancel": (f"srun true; {STEP}", "scancel {job}", "cancelled", "-", "-"),
    "slurm-time-limit": (STEP, "scontrol update job={job} TimeLimit=0:01", "time-limit", "-", "-"),
    "slurm-node-down": (STEP, "scontrol update node=n2 state=down reason=test",
                        "node-failure", "-", "n2"),
}


def launchers(options, ssh):
    """For each MPI library: how to compile, and how to start four ranks on two hosts."""
    hydra = f"-launcher ssh -launcher-exec {ssh} -hosts n1,n2 -ppn 2 -n 4"
    ompi = "-H n1:2,n2:2 -n 4 --bind-to none"
    found = {"mpich4": ("mpicc.mpich", f"mpiexec.mpich {hydra}"),
             "openmpi4": ("mpicc.openmpi", f"mpiexec.openmpi {ompi}"),
             "slurm": ("mpicc.mpich", "srun --mpi=pmi2 -K -l -N2 --ntasks-per-node=2")}
    if prefix := options.mpich5:
        found["mpich5"] = (f"MPICH_CC=gcc {prefix}/bin/mpicc -Wl,-rpath,{prefix}/lib",
                           f"{prefix}/bin/mpiexec -l {hydra}")
    if prefix := options.openmpi5:
        found["openmpi5"] = (f"OMPI_CC=gcc {prefix}/bin/mpicc", f"{prefix}/bin/mpiexec {ompi}")
    if prefix := options.intel:
        found["intel"] = (f"gcc $(pkg-config --cflags mpich) -Wl,--no-as-needed -L{prefix}/lib "
                          f"-Wl,-rpath,{prefix}/lib -l:libmpi.so.12",
                          f"I_MPI_ROOT={prefix} {prefix}/bin/mpiexec.hydra {hydra}")
    return found


def shell(command):
    return subprocess.run(command, shell=True, check=True, text=True,
                          stdout=subprocess.PIPE).stdout.strip()


def on_head(command, limit_s=20):
    """The command's output. Some launchers never end a job that has lost a rank."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        subprocess.run([TESTBED / "testbed", "on", "head", "timeout", "-k2", str(limit_s), "bash",
                        "-c", f"ulimit -c 0 -n 512; {command}"],
                       stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        output.seek(0)
        return output.read()


def wait_until(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.5)


def batch(script, action):
    job = on_head(f'sbatch --parsable --no-requeue -N2 --wrap "{script}"').strip()
    log = Path(f"slurm-{job}.out")
    wait_until(lambda: log.exists() and "started" in log.read_text())
    on_head(action.format(job=job))
    wait_until(lambda: not on_head(f"squeue -h -j {job}").strip())
    return log.read_text()


def build(name, compiler):
    os.mkdir(name)
    for program, source in SOURCES.items():
        shell(f"{compiler} -g -w {source} -o {name}/{program}")
    shell("gcc -shared -x c /dev/null -o libgone.so && "
          f"{compiler} -w {SOURCES['mishap']} -Wl,--no-as-needed -L. -lgone -o {name}/orphan && "
          "rm libgone.so")


def record_all(options, ssh):
    def record(name, expected, make_log):
        if not re.search(options.only, name):
            return
        text = make_log().replace(os.getcwd(), "/home/user/job").replace(ssh, "/usr/bin/ssh")
        for path in (options.mpich5, options.openmpi5, options.intel):
            text = text.replace(path, "/opt/mpi") if path else text
        text = text.replace(options.torch, "/opt/torch") if options.torch else text
        text = text.replace(str(HERE), "/home/user/src")
        text = re.sub(r"/var/tmp/slurm-testbed/\w+", "/var/spool/slurm", text)
        (HERE / "logs" / f"{name}.log").write_text(text)
        rows[f"{name}.log"] = "\t".join(expected)
        table.write_text("file\tcause\trank\thost\n" +
                         "".join(f"{file}\t{row}\n" for file, row in sorted(rows.items())))

    table = HERE / "logs/expected.tsv"
    old_rows = table.read_text().splitlines()[1:] if table.exists() else []
    rows = dict(row.split("\t", 1) for row in old_rows)
    shutil.copy(HERE / "programs/mishap.f90", ".")
    shell("gfortran -g -fcheck=bounds mishap.f90 -o fortran")
    for name, (compiler, launcher) in launchers(options, ssh).items():
        build(name, compiler)
        for fault, (command, *expected) in RANK_FAULTS.items():
            record(f"{name}-{fault}", expected, lambda: on_head(f"{launcher} ./{name}/{command}"))
        if name != "slurm":
            shell(f"{TESTBED}/testbed cut n2")
            record(f"{name}-unreachable", ("launch-connect", "-", "n2"),
                   lambda: on_head(f"{launcher} ./{name}/mishap"))
            shell(f"{TESTBED}/testbed mend n2")
    for name, (command, *expected) in OTHER_FAULTS.items():
        record(name, expected, lambda: on_head(command))
    shutil.copy(HERE.parent / "programs/train.py", ".")
    for name, (srun, fault, *expected) in TORCH_FAULTS.items() if options.torch else []:
        torchrun = (f"{options.torch}/bin/torchrun --nnodes 2 --nproc-per-node 2 --master-addr n1 "
                    f"--node-rank $SLURM_NODEID train.py --at 5 {fault}")
        record(name, expected, lambda: on_head(f"srun -N2 -c2 {srun} sh -c '{torchrun}'", 300))
    for name, (script, action, *expected) in BATCH_FAULTS.items():
        record(name, expected, lambda: batch(script, action))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for library in ("mpich5", "openmpi5", "intel", "torch"):
        parser.add_argument(f"--{library}", metavar="PREFIX")
    parser.add_argument("--only", default="", metavar="REGEX")
    options = parser.parse_args()
    os.environ.setdefault("TESTBED", f"rec{os.getpid()}")
    ssh = shell(f"{TESTBED}/testbed up 2") + "/ssh"
    try:
        os.environ.update(
            SLURM_CONF=shell(f"{TESTBED}/slurm-testbed up"), OMPI_ALLOW_RUN_AS_ROOT="1",
            OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1", OMPI_MCA_plm_rsh_agent=ssh,
            PRTE_MCA_plm_ssh_agent=ssh, OMPI_MCA_mpi_yield_when_idle="1", OMPI_MCA_pml="ob1",
            I_MPI_WAIT_MODE="1")
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            record_all(options, ssh)
    finally:
        os.chdir(HERE)
        shell(f"{TESTBED}/slurm-testbed down; {TESTBED}/testbed down")


if __name__ == "__main__":
    main()
