"""Has an owner's job suspend a guest, on a real Slurm and on Muster."""

import os
import re

from tests.compat.test_differential import Side
from tests.harness.cluster import Shared
from tests.harness.hosts import Hosts, Slurm
from tests.harness.processes import wait_until

SLURMS_GUESTS = ("PreemptType=preempt/partition_prio", "PreemptMode=SUSPEND,GANG",
                 "PartitionName=guest Nodes=ALL PriorityTier=0 OverSubscribe=FORCE:1",
                 "FirstJobId=50001", "SchedulerParameters=batch_sched_delay=0")
MUSTERS_GUESTS = ('[[queue]]\nname = "guest"\nbackground = true\npreempt = "suspend"\n'
                  'checkpoint_time = "1s"\n')


def story_of(side):
    """What is shown while the owner's job runs, and once the guest runs again."""
    def await_states(*wanted):
        wait_until(lambda: tuple(side.run("squeue -h -S j -o %t")[1].split()) == wanted)
        # Slurm suspends only with its gang scheduler, which Muster does not need.
        return [side.run(line)[1].replace("GANG,", "")
                for line in ("squeue -S j -o '%j %P %T %N %C'", "sinfo -p guest -o '%M %C'")]

    side.run("sbatch -J guest -p guest -n8 -o guest.out --wrap 'sleep 900'")
    wait_until((side.folder / "guest.out").exists)
    side.run("sbatch -J owner -n8 -o /dev/null --wrap 'sleep 900'")
    story = await_states("S", "R")
    side.run("scancel --name owner")
    settings = side.run("scontrol show config")[1].replace("GANG,", "")
    return story + await_states("R") + re.findall(r"(?m)^Preempt(?:Mode|Type) += (\S+)", settings)


def test_a_guest_is_suspended_and_resumed(as_root, folder, bin_folder):
    with Hosts(1) as hosts:
        with Slurm(hosts, *SLURMS_GUESTS):
            slurm = story_of(Side(hosts.start, folder))
        with Shared(hosts, folder, ("--cpus", 8)) as cluster:
            cluster.env["PATH"] = f"{bin_folder}/shims:{os.environ['PATH']}"
            cluster.add_settings(MUSTERS_GUESTS)
            assert story_of(Side(cluster.start, folder)) == slurm
