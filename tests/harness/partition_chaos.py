"""Jobs, ranks and farm tasks that write marks, while the network and the hosts fail."""

import json
import random
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Iterator

from tests.harness.cluster import Shared
from tests.harness.hosts import Hosts
from tests.harness.marks import install_mark
from tests.harness.partition_check import Fault
from tests.harness.processes import wait_until

NODES = ["n1", "n2", "n3", "n4", "n5"]
LOGIN, STANDBY = "n6", "n7"
KINDS = ["node cut off", "controller cut off", "split", "one way out", "one way in", "one link",
         "link to the controller", "packet loss", "agent killed", "agent stopped",
         "controller killed", "controller stopped", "reboot", "controller's host dies"]
AT_ONCE = [3, 1, 3, 2]  # In each round of the kinds. The fewer faults, the fewer excuses.

# A wide job hides its launch's failure, as many scripts do.
SUBMITTER = r"""
for ((n = 1; ; n++)); do
  while [[ ! -e enough ]] && (($(muster jobs --json | grep -o '"pending"' | wc -l) > 1)); do
    sleep 0.3
  done
  [[ -e enough ]] && exit
  ticks=$((20 + RANDOM % 400)) name=job$n options=() script=
  ((n % 4 == 1)) && name=once$n options=(--no-requeue)
  ((n % 4 == 2)) && name=wide$n options=(-N 2) script="; muster run --lost-after 2s \
    --launch-timeout 5s sh -c './mark $name.\$MUSTER_RANK $ticks'; echo finished" ticks=1
  until id=$(muster submit --token "$n" --name "$name" -o /dev/null "${options[@]}" \
    --wrap "./mark $name $ticks$script"); do :; done
  echo "$name $id" >>acknowledged
done
"""

LAUNCHER = r"""
options=(--rsh "$2" --hosts 'n[1-5]:1' --lost-after 2s --launch-timeout 10s)
for ((n = 1; ; n++)); do
  [[ -e enough ]] && exit
  if [[ $1 == run ]]; then
    muster run "${options[@]}" -n 3 --spares 2 --fan-out 2 --restarts 3 \
      sh -c "./mark run$n.\$MUSTER_RANK 100; true"
  else
    muster farm "${options[@]}" --quiet --range 1-3 "./mark farm$n.{} 100; true"
  fi
  echo "$1$n 3 $?" >>launches
done
"""


def make_cluster(hosts: Hosts, folder: Path, has_standby: bool) -> Shared:
    """`hosts` must be seven. With no standby, the last is one more login host."""
    roles = ["--login", LOGIN, "--standby", STANDBY] if has_standby else ["--login", "n[6-7]"]
    cluster = Shared(hosts, folder, ["--cpus", 2, *roles], NODES)
    cluster.configure(lost_after='"2s"', requeue_after='"2s"', max_requeues="1000",
                      admin_hosts=f'"{LOGIN}"', off='["jobs"]', kill_after='"2s"')
    return cluster


class Chaos:
    def __init__(self, cluster: Shared, seed: int, has_standby: bool) -> None:
        self.cluster = cluster
        self.hosts = cluster.hosts
        self.dice = random.Random(seed)
        self.everyone = ["head", *self.hosts.names]
        self.controllers = {"head": "head", **({STANDBY: "standby"} if has_standby else {})}
        self.busy: set[str] = set()  # The hosts whose daemons a fault has now.
        self.faults: list[Fault] = []

    def kinds(self) -> Iterator[str]:
        """Each comes once before any comes again."""
        while True:
            yield from self.dice.sample(KINDS, len(KINDS))

    def active_controller(self) -> str:
        held = list(self.cluster.folder.glob("state/head/writer/held.*"))
        return held[0].name.split(".")[1] if held else "head"

    def drop(self, fault: Fault, undo: ExitStack, senders: list[str], receivers: list[str],
             percent: int = 100) -> None:
        undo.enter_context(self.hosts.dropping(senders, receivers, percent))
        fault.cuts += [(one, other) for one in senders for other in receivers]

    def break_network(self, fault: Fault, undo: ExitStack) -> None:
        node, peer = self.dice.sample(NODES, 2)
        side = {"controller cut off": [self.active_controller()],
                "split": self.dice.sample(self.everyone, self.dice.choice([2, 3, 4]))
                }.get(fault.kind, [node])
        rest = {"one link": [self.dice.choice([peer, LOGIN])],
                "link to the controller": [self.active_controller()]
                }.get(fault.kind, [host for host in self.everyone if host not in side])
        percent = self.dice.choice([10, 30, 60]) if fault.kind == "packet loss" else 100
        if fault.kind != "one way in":
            self.drop(fault, undo, side, rest, percent)
        if fault.kind != "one way out":
            self.drop(fault, undo, rest, side, percent)

    def restart(self, daemon: str, host: str, role: str) -> None:
        self.cluster.daemons[daemon] = self.cluster.start("musterd", role, on=host)

    def break_host(self, fault: Fault, undo: ExitStack) -> bool:
        """False if the host that it needs has another fault."""
        is_controller = fault.kind.startswith("controller")
        host = self.active_controller() if is_controller else self.dice.choice(NODES)
        if host in self.busy:
            return False
        self.busy.add(host)
        undo.callback(self.busy.remove, host)
        daemon = self.controllers[host] if is_controller else host
        if fault.kind.endswith("stopped"):
            undo.enter_context(self.cluster.stalled(daemon))
        else:
            undo.callback(self.restart, daemon, host, "controller" if is_controller else "agent")
        if fault.kind.endswith("killed"):
            self.cluster.kill(daemon)
        if not is_controller:
            fault.no_agent = [host]
        if fault.kind in ("reboot", "controller's host dies"):
            if is_controller and len(self.controllers) > 1:
                undo.callback(self.restart, "head-agent" if host == "head" else host, host, "agent")
            rest = [other for other in self.everyone if other != host]
            self.drop(fault, undo, [host], rest)
            self.drop(fault, undo, rest, [host])
            self.cluster.reboot(host)
            fault.rebooted = [host]
        return True

    def inflict(self, count: int) -> None:
        """Half of the faults last longer than it takes to give a node up."""
        kinds = self.kinds()
        lasting: list[tuple[float, Fault, ExitStack]] = []
        while len(self.faults) < count or lasting:
            time.sleep(self.dice.uniform(0.1, 0.5))
            for due, fault, undo in [one for one in lasting if one[0] <= time.time()]:
                lasting.remove((due, fault, undo))
                undo.close()
                fault.ended = time.time() + 1  # A daemon takes a moment to start.
            at_once = AT_ONCE[len(self.faults) // len(KINDS) % len(AT_ONCE)]
            if len(lasting) >= at_once or len(self.faults) == count:
                continue
            fault, undo = Fault(next(kinds), time.time()), ExitStack()
            if not fault.kind.endswith(("killed", "stopped", "reboot", "dies")):
                self.break_network(fault, undo)
            elif not self.break_host(fault, undo):
                continue
            self.faults.append(fault)
            length = self.dice.choice([self.dice.uniform(0.2, 2), self.dice.uniform(5, 9)])
            lasting.append((time.time() + length, fault, undo))


def run_chaos(cluster: Shared, faults: int, seed: int, has_standby: bool = True) -> None:
    """Leaves in the working directory the files that partition_check judges."""
    install_mark()
    if has_standby:
        cluster.start_standby()
    users = [cluster.start("bash", "-c", script, "bash", kind, cluster.hosts.ssh, on=LOGIN)
             for script, kind in [(SUBMITTER, ""), (LAUNCHER, "run"), (LAUNCHER, "farm")]]
    wait_until(lambda: len(list(Path("marks").iterdir())) >= 12)
    chaos = Chaos(cluster, seed, has_standby)
    chaos.inflict(faults)
    Path("enough").touch()
    for user in users:
        user.wait()
    with suppress(TimeoutError):  # The checker names the jobs that are stuck.
        wait_until(lambda: not cluster.ask("jobs", on=LOGIN))
    Path("jobs.json").write_text(json.dumps(cluster.ask("jobs", "--all", on=LOGIN)))
    Path("faults.json").write_text(
        json.dumps({"hosts": chaos.everyone, "controllers": list(chaos.controllers),
                    "faults": [asdict(one) for one in chaos.faults]}))
