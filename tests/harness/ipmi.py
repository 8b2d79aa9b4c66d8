"""A simulated BMC for each namespace host, which real ipmitool talks to."""

from pathlib import Path

from tests.harness.cluster import Shared
from tests.harness.hosts import TESTBED
from tests.harness.processes import wait_until

# Switching a host on starts its agent, and switching it off kills all that runs there.
CHASSIS = """#!/bin/sh
cd {folder}
case "$*" in
  *"get power") echo "power:$(cat power)" ;;
  *"set power 1")
    echo 1 >power; echo on >>log
    [ -e broken ] || setsid {testbed} on {node} musterd agent </dev/null >>agent.log 2>&1 & ;;
  *"set power 0" | *"set shutdown 1")
    {testbed} crash {node} >/dev/null; echo 0 >power; echo off >>log ;;
esac
"""

LAN = """name "{node}"
set_working_mc 0x20
startlan 1
  addr 127.0.0.1 {port}
  priv_limit admin
  allowed_auths_admin md5
  guid a123456789abcdefa123456789abcdef
endlan
chassis_control "{folder}/chassis"
user 2 true "operator" "sesame" admin 10 md5
"""

EMULATION = """mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02
mc_enable 0x20
"""


class Bmcs:
    """They listen on the loopback of the cluster's head, and end with it. The hosts begin off."""

    def __init__(self, cluster: Shared) -> None:
        self.folder = cluster.folder / "bmcs"
        self.ports = {node: 6230 + i for i, node in enumerate(cluster.names)}
        self.folder.mkdir()
        (self.folder / "password").write_text("sesame\n")
        self.daemons = []
        for node, port in self.ports.items():
            own = self.folder / node
            own.mkdir()
            facts = {"node": node, "port": port, "folder": own, "testbed": TESTBED}
            for name, text in {"chassis": CHASSIS, "lan.conf": LAN, "sim.emu": EMULATION,
                               "power": "0", "log": ""}.items():
                (own / name).write_text(text.format(**facts))
            (own / "chassis").chmod(0o755)
            self.daemons.append(cluster.start("ipmi_sim", "-c", own / "lan.conf",
                                              "-f", own / "sim.emu", "-s", own, "-n"))
        for port in self.ports.values():
            wait_until(lambda: f":{port} " in cluster.start("ss", "-Hlun").check().out)

    def settings(self) -> str:
        """For muster.toml. It ends within [power]."""
        nodes = "".join(f'[[nodes]]\nnames = "{node}"\ncpus = 4\nbmc = "127.0.0.1:{port}"\n'
                        for node, port in self.ports.items())
        return nodes + ('[power]\nipmitool = ["ipmitool", "-I", "lanplus", "-C", "3"]\n'
                        f'ipmi_user = "operator"\nipmi_password_file = "{self.folder}/password"\n')

    def history(self, node: str) -> list[str]:
        return Path(self.folder, node, "log").read_text().split()

    def break_boot(self, node: str) -> None:
        Path(self.folder, node, "broken").touch()
