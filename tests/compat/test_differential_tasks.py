"""Runs seeded random jobs and steps on a real Slurm and on Muster, and compares what each task
gets. MUSTER_SEEDS asks for more of them."""

import os
import random
import re
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.harness.cluster import Shared
from tests.harness.hosts import QUICK_SCHEDULING, Hosts, Slurm
from tests.harness.jobs import write_program
from tests.harness.processes import wait_until

pytestmark = pytest.mark.waits

SEEDS = range(int(os.environ.get("MUSTER_SEEDS", 40)))
STEPS_IN_A_JOB = 6
NODE_CPUS, NODE_GPUS = 8, 4

# docs/compatibility.md gives the reason for each.
EXCUSED = re.compile(
    r"SLURM_(CONF|WORKING_CLUSTER|NODE_ALIASES|TOPOLOGY_\w+|TASK_PID|UMASK|LAUNCH_NODE_IPADDR"
    r"|SRUN_COMM_\w+|STEP_LAUNCHER_PORT|SCRIPT_CONTEXT|PRIO_PROCESS|JOB_(START|END)_TIME"
    r"|CLUSTER_NAME|JOB_?ID|JOB_QOS|JOB_DEPENDENCY|SUBMIT_DIR|\w+_PACK_GROUP_0)"
    r"|SRUN_DEBUG|SLURMD_TRES_BIND|CUDA_DEVICE_ORDER")
COMPARED_IF_BOTH_SET_THEM = {"SLURM_GPUS", "SLURM_GPUS_PER_NODE", "SLURM_DISTRIBUTION"}
AS_GOOD_AS_UNSET = {("CUDA_VISIBLE_DEVICES", ""), ("SLURM_GPUS_ON_NODE", "0")}
NOTE = """{ echo "HOST=$(hostname)"; echo "INPUT=$(cat)"; env | grep -E '^(SLURM|SRUN|CUDA|MINE)'
} >"task.$1.$SLURM_PROCID"
"""


def some_of(rng, *options):
    return [option for option in options if rng.random() < 0.3]


def random_job(rng):
    """Its options, how many nodes it has and tasks on each, and how it asks for a GPU for each."""
    nodes, cpus = rng.randint(1, 3), rng.choice([1, 1, 2])
    each = rng.randint(1, 4)
    options = [f"-N{nodes}", f"-wn[1-{nodes}]", f"--ntasks-per-node={each}"]
    options.append(rng.choice(["", f"-n{each * nodes}", "-m cyclic"]))
    options += [f"-c{cpus}"] if cpus > 1 else []
    gpus = rng.choice(["", "", "--gpus-per-task=1", f"--gres=gpu:{each}",
                       f"--gpus-per-node={each}"])
    options += [gpus, *some_of(rng, "--mem=200")]
    return options, nodes, each, gpus


def random_step(rng, nodes, each, gpus):
    count = rng.randint(1, nodes)
    tasks = rng.randint(count, count * each)
    options = rng.choice([[], [], [f"-N{count} -n{tasks}"], [f"-N{count} -n{tasks}"],
                          [f"-N{count} -n{tasks} -r{nodes - count}"],
                          [f"-N1 -n{rng.randint(1, each)} -wn{rng.randint(1, nodes)}"]])
    is_whole = not options
    options += some_of(rng, "--exact", f"-m {rng.choice(['block', 'cyclic', 'plane=2'])}",
                       f"--input={rng.choice(['0', 'none', 'all', 'input'])}",
                       rng.choice(["--export=ALL,MINE_TOO=2", "--export=MINE,PATH"]), "-c1")
    # Slurm binds no task that is alone on its node, and gives a step the job's GPUs per node.
    ways = ["--gpu-bind=map_gpu:1,0", "--gpu-bind=single:1"] * (is_whole and each > 1)
    ways += ["--gpus-per-task=1"] * ("per-node" not in gpus) + ["--gres=none"] * ("gres" in gpus)
    if gpus and ways and rng.random() < 0.5:
        options.append(rng.choice(ways))
    return " ".join(options)


def random_script(seed):
    rng = random.Random(seed)
    options, *size = random_job(rng)
    lines = ["#!/bin/bash", f"#SBATCH {' '.join(options)}", "export MINE=1 MINE_NOT=1",
             "echo words >input",
             # Slurm 22.05 alone does not pass the job's -c on to its steps.
             '[ -z "$SLURM_CPUS_PER_TASK" ] || export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK']
    lines += [f"echo piped | srun {random_step(rng, *size)} ./note {step}"
              for step in range(STEPS_IN_A_JOB)]
    return "\n".join(lines) + "\n"


@pytest.fixture(scope="module")
def systems(as_root, public_folder, bin_folder):
    home = public_folder / "tasks"
    home.mkdir()
    with ExitStack() as stack:
        slurm = stack.enter_context(Hosts(3))
        slurm.env["GPUS"] = NODE_GPUS
        stack.enter_context(Slurm(slurm, QUICK_SCHEDULING))
        muster = Shared(stack.enter_context(Hosts(3)), home, ("--cpus", NODE_CPUS))
        muster.configure(gpus=str(NODE_GPUS))
        muster.env["PATH"] = f"{bin_folder}/shims:{os.environ['PATH']}"
        yield slurm, stack.enter_context(muster)


def submit(system, script, parent):
    folder = Path(tempfile.mkdtemp(dir=parent))
    (folder / "job").write_text(script + "touch ended\n")
    write_program(folder / "note", NOTE)
    system.start("sbatch", "-d", "singleton", "-o", "log", "job", cwd=folder).check()
    return folder


def facts_of(folder):
    wait_until((folder / "ended").exists)
    return {(file.name, name): value for file in folder.glob("task.*")
            for name, value in re.findall(r"(?m)^(\w+)=(.*)", file.read_text())
            if not EXCUSED.fullmatch(name) and (name, value) not in AS_GOOD_AS_UNSET}


@pytest.fixture(scope="module")
def jobs(systems, public_folder):
    """Each job waits for the one before it, so that it finds its nodes idle."""
    return [[submit(one, random_script(seed), public_folder) for one in systems] for seed in SEEDS]


@pytest.mark.parametrize("seed", SEEDS)
def test_each_task_gets_what_slurm_gives_it(jobs, seed):
    script = random_script(seed)
    slurm, muster = [facts_of(job) for job in jobs[seed]]
    assert slurm
    differences = [f"{key}: {muster.get(key)}, not {slurm.get(key)}"
                   for key in sorted({*slurm, *muster}) if slurm.get(key) != muster.get(key)
                   and (key in slurm and key in muster or key[1] not in COMPARED_IF_BOTH_SET_THEM)]
    assert not differences, "\n".join([script, *differences])
