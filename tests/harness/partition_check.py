"""Judges a run of partition_chaos from the files that it has left, and from nothing else.

    marks/UNIT     what each script, rank and task wrote while it ran; UNIT is NAME or NAME.PART
    faults.json    what was broken, and when
    acknowledged   each job's name and id, as its submitter was told
    jobs.json      the cluster's records at the end
    launches       the name and exit code of each `muster run` and farm that ran outside a job
"""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

from tests.harness.marks import Attempt, attempts_of, overlap_s

# A fault that ended just before an attempt's first mark can still have cost it its place.
LEAD_S = 3
WITNESSES = 5


@dataclass
class Fault:
    kind: str
    began: float = 0
    ended: float = 0
    cuts: list[tuple[str, str]] = field(default_factory=list)  # From, and to.
    no_agent: list[str] = field(default_factory=list)
    rebooted: list[str] = field(default_factory=list)


@dataclass
class Cluster:
    hosts: list[str]
    controllers: list[str]


def were_sound(hosts: set[str], cluster: Cluster, faults: list[Fault]) -> bool:
    """Whether, under all these faults, the hosts reached each other and most of the rest, and also
    the controller or most of the witnesses, whichever hosts those were."""
    cuts = {frozenset(cut) for fault in faults for cut in fault.cuts}
    no_agent = {host for fault in faults for host in fault.no_agent}
    has_controller = not any(fault.kind.startswith("controller") for fault in faults)

    def is_in_touch(host: str) -> bool:
        missed = {other for other in cluster.hosts
                  if other in no_agent or frozenset((host, other)) in cuts}
        reaches_controller = has_controller and not missed & {host, *cluster.controllers}
        reaches_witnesses = 2 * len(missed - set(cluster.controllers)) < WITNESSES
        return 2 * len(missed) < len(cluster.hosts) and (reaches_controller or reaches_witnesses)
    return (not any(hosts & set(fault.rebooted) for fault in faults)
            and not any(frozenset(pair) in cuts for pair in combinations(hosts, 2))
            and all(map(is_in_touch, hosts)))


def was_needless(hosts: set[str], old: Attempt, new: Attempt, cluster: Cluster,
                 faults: list[Fault]) -> bool:
    start = old.first - LEAD_S
    moments = [start] + [fault.began for fault in faults if start <= fault.began <= new.first]
    return all(were_sound(hosts, cluster, [one for one in faults if one.began <= at <= one.ended])
               for at in moments)


def check() -> list[str]:
    """In the run's folder. Gives each broken promise, which starts with the word for its kind."""
    log = json.loads(Path("faults.json").read_text())
    faults = [Fault(**fault) for fault in log["faults"]]
    cluster = Cluster(log["hosts"], log["controllers"])
    units = defaultdict(list)
    for path in sorted(Path("marks").iterdir()):
        units[path.name.partition(".")[0]].append(path.name)

    def is_finished(name: str, parts: int) -> bool:
        return [attempts_of(unit)[-1].is_done for unit in units[name]] == [True] * parts

    found = [f"overlap: two attempts of {unit} ran together for {overlap_s(unit):.2f} s"
             for parts in units.values() for unit in parts if overlap_s(unit) > 0]
    for name, parts, code in map(str.split, Path("launches").read_text().splitlines()):
        if code == "0" and not is_finished(name, int(parts)):
            found.append(f"false success: {name} exited with 0")

    records = {job["id"]: job for job in json.loads(Path("jobs.json").read_text())}
    for name, job_id in map(str.split, Path("acknowledged").read_text().splitlines()):
        job = records.get(int(job_id), {"name": "", "state": "unknown"})
        finished = is_finished(name, 3 if name.startswith("wide") else 1)
        if job["name"] != name or (job["state"] != "completed"
                                   and (finished or not name.startswith("once"))):
            found.append(f"lost: {name} is {job['state']}: {job.get('reason')}")
        elif job["state"] == "completed" and not finished:
            found.append(f"false success: {name} is recorded as completed")
        attempts = attempts_of(name)
        for old, new in zip(attempts, attempts[1:]):
            hosts = {old.host, *old.nodes}
            if name.startswith("once") or was_needless(hosts, old, new, cluster, faults):
                found.append(f"needless restart: {name}, from {sorted(hosts)} at {new.first:.1f}")
    return found
