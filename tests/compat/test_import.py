"""Follows the guide "Moving from Slurm" from a real Slurm to Muster, and back."""

import os
import re
import shutil
from pathlib import Path

import pytest

from tests.harness.cluster import Shared
from tests.harness.hosts import QUICK_SCHEDULING, Hosts, Slurm
from tests.harness.processes import ROOT, Process, wait_until

GUIDE = (ROOT / "docs/guides/moving-from-slurm.md").read_text()
SETTINGS = [
    QUICK_SCHEDULING, "FirstJobId=7001", "AccountingStorageEnforce=limits,qos",
    "PriorityType=priority/multifactor", "PriorityWeightFairshare=1000", "EnforcePartLimits=ALL",
    "PartitionName=DEFAULT MaxTime=2:00:00", "NodeSet=first Nodes=n1",
    "PartitionName=own Nodes=first AllowAccounts=chem Shared=EXCLUSIVE",
    "PartitionName=stopped Nodes=n2 MaxTime=1-12 State=DOWN"]
SSHARE = "sshare -anP -o Account,User,RawShares,NormShares,RawUsage,EffectvUsage,FairShare"
SACCT = ("sacct -anPX -S 2000-01-01 "
         "-o JobIDRaw,JobName,User,Account,Partition,QOS,State,ExitCode,Submit,Start,End,AllocCPUS")
# Slurm lists the elements of an array by index, and a node's partitions in no fixed order.
LISTINGS = ["sinfo", "sinfo -s", "sinfo -N -o '%N %P %c %m %l %a %G %f' | sort", f"{SACCT} | sort",
            "sacct -anPX -j 7003 -o JobID,JobIDRaw | sort", "sacct -anPX -j 7003_1 -o JobID,State"]


def step_with(words):
    """The commands of the guide's one block that has these words."""
    (block,) = [one for one in re.findall(r"```sh\n(.*?)```", GUIDE, re.S) if words in one]
    return block


class Imported(Shared):
    """A cluster that an import makes, and not `muster cluster init`."""

    def initialise(self, init):
        pass


class Move:
    """The two systems, on the same hosts."""

    def __init__(self, hosts, folder, shims):
        self.hosts = hosts
        self.cluster = Imported(hosts, folder)
        self.conf = Path(hosts.env["SLURM_CONF"])
        self.shims = shims

    def slurm(self, script, user=None):
        return self.cluster.start("sh", "-ec", script, user=user).wait()

    def muster(self, script, user=None):
        path = f"{self.shims}:{os.environ['PATH']}"
        return self.cluster.start("sh", "-ec", script, user=user, env={"PATH": path}).wait()

    def follow(self, words):
        script = step_with(words).replace("/etc/slurm/slurm.conf",
                                          f"{self.conf} --to {self.cluster.folder}")
        return self.slurm(script.replace(" --login 'login[1-2]'", "")).check()

    def await_stopped(self, daemon, *hosts):
        wait_until(lambda: not any(self.hosts.pids(host, daemon) for host in hosts))

    def start_slurmctld(self):
        self.slurm("/usr/sbin/slurmctld </dev/null >/dev/null 2>&1").check()
        wait_until(lambda: self.slurm("sinfo").code == 0)

    def shares(self, run):
        return [line.split("|") for line in run(SSHARE).check().lines]


def add_accounts_and_jobs(move, kim, lee):
    move.slurm(f"""
        sacctmgr -i add qos high MaxWall=10 UsageFactor=2
        sacctmgr -i add account science Fairshare=3
        sacctmgr -i add account arts,unused
        sacctmgr -i add account chem Parent=science Fairshare=30 MaxTRES=cpu=8 QOS+=high
        sacctmgr -i add account bio Parent=science Fairshare=10
        sacctmgr -i add user {kim} Account=chem Fairshare=5
        sacctmgr -i add user {kim},{lee} Account=arts
        sacctmgr -i add user {lee} Account=chem
        sacctmgr -i add user daemon Account=bio""").check()
    wait_until(lambda: "daemon" in move.slurm(SSHARE).out)
    for user, options in [(kim, "-n4 --qos=high --wrap 'sleep 2'"),
                          (lee, "-J 'a b' --wrap 'sleep 1; exit 3'"),
                          (lee, "-A chem -a 1-2 --wrap 'sleep 1'")]:
        move.slurm(f"sbatch -o /dev/null {options}", user).check()
    wait_until(lambda: len(re.findall("COMPLETED|FAILED", move.slurm(SACCT).out)) == 4)
    # Slurm works out its factors only every few minutes, and when it starts.
    move.slurm("scontrol shutdown slurmctld").check()
    move.await_stopped("slurmctld", "head")
    move.start_slurmctld()
    wait_until(lambda: move.slurm("sinfo -h -p main -o %t").out == "idle\n")


def verdicts(run, kim, lee):
    """Whether each of some requests is accepted."""
    requests = [(kim, "-p own"), (lee, "-p own"), (lee, "-p own -A chem"), (kim, "-A bio"),
                (kim, "-A unused"), (kim, "--qos=high"), (lee, "--qos=high"), (lee, "-n9"),
                ("bin", "")]
    return [run(f"sbatch --test-only {options} --wrap true", user).code == 0
            for user, options in requests]


def test_a_slurm_moves_to_muster_and_back(users, folder, bin_folder):
    kim, lee = users[:2]
    with Hosts(2) as hosts:
        hosts.env["ACCOUNTING"] = 1
        with Slurm(hosts, *SETTINGS):
            move = Move(hosts, folder, bin_folder / "shims")
            cluster = move.cluster
            add_accounts_and_jobs(move, kim, lee)
            listings = {line: move.slurm(line).check().out for line in LISTINGS}
            shares = move.shares(move.slurm)
            accepted = verdicts(move.slurm, kim, lee)
            assert accepted == [True, False, True, False, False, True, False, True, False]
            # sacct does not list a job that was never free to start.
            last = int(move.slurm("sbatch -H --parsable --wrap true").check().out)
            move.slurm(f"scancel {last}").check()
            slurm_conf = move.conf.read_text()

            move.follow("sacctmgr dump")
            assert "MORE OPEN" not in move.follow("--only config").out
            move.follow("muster cluster check")
            move.follow("State=DRAIN")
            move.follow(">jobs.txt")
            move.follow("scontrol shutdown")
            move.await_stopped("slurmctld", "head")
            move.await_stopped("slurmd", *hosts.names)
            move.follow("--only queue")
            assert move.conf.read_text() == slurm_conf

            try:
                for host in ["head", *hosts.names]:
                    cluster.revive(host)
                cluster.await_state("idle", *hosts.names)
                assert {line: move.muster(line).check().out for line in listings} == listings
                for before, after in zip(shares, move.shares(move.muster), strict=True):
                    assert after[:4] + after[6:] == before[:4] + before[6:]
                    assert int(after[4]) == pytest.approx(int(before[4]), abs=1)
                    assert float(after[5]) == pytest.approx(float(before[5]), abs=0.001)
                assert verdicts(move.muster, kim, lee) == accepted
                # Slurm would take this job, and leave it pending for ever.
                assert "each job 8 CPUs" in move.muster("sbatch -n9 --wrap true", kim).err
                assert cluster.job(7002)["state"] == "failed"
                job = move.muster("sbatch --parsable -p own -o /dev/null --wrap true", kim).check()
                assert int(job.out) == last + 1
                assert cluster.finish(last + 1)["state"] == "completed"
                assert move.muster(f"sacct -nPX -j {last + 1} -o AllocCPUS").out == "8\n"
                move.muster("muster queue close main own stopped").check()
                last += 1
                assert int(move.muster(step_with("muster-jobs.txt")).check().out) == last
            finally:
                for daemon in cluster.daemons.values():
                    daemon.popen.terminate()
                    daemon.wait()

            move.conf.write_text(slurm_conf.replace("FirstJobId=7001", f"FirstJobId={last + 1}"))
            move.start_slurmctld()
            for host in hosts.names:
                hosts.start("/usr/sbin/slurmd", on=host).check()
            assert move.slurm("srun -N2 printenv SLURM_JOB_ID", kim).check().lines == [
                str(last + 1)] * 2


def import_into(folder, *options):
    return Process(["muster", "cluster", "import", "slurm.conf", "--to", folder, *options]).wait()


def test_an_import_replaces_nothing_and_a_refused_one_writes_nothing(folder):
    conf = folder / "slurm.conf"
    conf.write_text("SlurmctldHost=head\nNodeName=n[1-2]\nPartitionName=p Nodes=n[1-3]\n")
    refused = import_into("new")
    assert (refused.code, (folder / "new").exists()) == (1, False)
    assert "slurm.conf:3: in Nodes=n[1-3], no NodeName or NodeSet line defines n3" in refused.err

    conf.write_text(conf.read_text().replace("1-3", "1-2") + "PrivateData=jobs\n")
    done = import_into("new", "--next-job", 500).check()
    assert "slurm.conf:4: PrivateData=jobs" in done.out and "next job will be 500" in done.out
    assert "PrivateData=jobs" in (folder / "new/slurm-import.txt").read_text()
    Process(["muster", "cluster", "check", "new/muster.toml"]).check()

    queue = (folder / "new/state/head/queue.db").read_bytes()
    assert "muster.toml is there already" in import_into("new").err
    assert "has a queue already" in import_into("new", "--only", "queue").err
    shutil.move(folder / "new/muster.toml", folder)
    assert "has a queue already" in import_into("new").err
    assert (folder / "new/state/head/queue.db").read_bytes() == queue
