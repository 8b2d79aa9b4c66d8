"""Jobs from several users, while daemons are killed and links are cut at random."""

import random
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from tests.harness.cluster import Shared
from tests.harness.processes import wait_until

# Each job logs its start and exits with a status of its own. One in ten spans two nodes. A user
# whose command gives up tries again with the same token, as a careful script would.
SUBMITTER = r"""
for n in $(seq "$1" "$2" "$3"); do
  until [ "$(cat allowed)" -ge "$n" ] 2>/dev/null; do sleep 0.1; done
  until id=$(muster submit --token "$n" --name "$n" -o /dev/null -N $((n % 10 ? 1 : 2)) --wrap \
    "echo $n \$(id -un) >>starts; sleep 0.$((n % 7)); exit $((n % 4))"); do :; done
  echo "$n $id"
done
"""


@dataclass
class Tally:
    jobs: int
    kills: int
    cuts: int
    requeued: int
    faults: list[str]


def run_chaos(cluster: Shared, users: Sequence[str], jobs: int, kills: int, seed: int) -> Tally:
    """The working directory must be one that every user can write to."""
    dice = random.Random(seed)
    hosts = ["head", *cluster.names]
    Path("starts").touch()
    Path("starts").chmod(0o666)
    submitters = [cluster.start("sh", "-c", SUBMITTER, "sh", i + 1, len(users), jobs,
                                user=user, on=hosts[i]) for i, user in enumerate(users)]

    def starts() -> list[str]:
        return Path("starts").read_text().splitlines()

    cut: list[str] = []
    cuts = 0
    for kill in range(1, kills + 1):
        # Jobs are let in by step with the kills, so that each kill finds some at every stage.
        Path("allowed").write_text(str(jobs * kill // kills))
        deadline = time.monotonic() + 3
        due = jobs * (kill - dice.random()) / kills
        wait_until(lambda: len(starts()) >= due or time.monotonic() > deadline)
        victim = "head" if dice.random() < 0.4 else dice.choice(cluster.names)
        cluster.kill(victim)
        time.sleep(dice.random() * 0.2)
        cluster.revive(victim)
        if cut and dice.random() < 0.5:
            cluster.hosts.mend(cut.pop())
        elif not cut and (kill == 1 or dice.random() < 0.5):
            cut.append(dice.choice(cluster.names))
            cluster.hosts.cut(*cut)
            cuts += 1
    cluster.hosts.mend(*cut)

    acknowledged = {int(line.split()[1]): int(line.split()[0])
                    for each in submitters for line in each.check(900).out.splitlines()}
    wait_until(lambda: not cluster.ask("jobs"), 900)
    records = {job["id"]: job for job in cluster.ask("jobs", "--all")}
    faults = [f"{host}'s daemon died: {daemon}" for host, daemon in cluster.daemons.items()
              if daemon.code is not None]
    if records.keys() != acknowledged.keys() or len(records) != jobs:
        faults.append(f"lost or doubled: {records.keys() ^ acknowledged.keys()}")
    started = Counter(starts())
    for job_id in records.keys() & acknowledged.keys():
        job, n = records[job_id], acknowledged[job_id]
        count = started[f"{n} {users[(n - 1) % len(users)]}"]
        # No node ever loses a job here, so only a failure beside a silent node is run again.
        may_rerun = len(job["nodes"]) > 1 and n % 4 != 0
        if not 1 <= count <= 1 + (job["restarts"] if may_rerun else 0) or job["exit_code"] != n % 4:
            faults.append(f"started {count} times: {job}")
    return Tally(jobs, kills, cuts, sum(job["restarts"] > 0 for job in records.values()), faults)
