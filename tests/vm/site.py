"""A cluster of one node inside the virtual machine, which is also its own NFS server."""

import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.harness.cluster import Commands
from tests.harness.processes import wait_until
from tests.harness.vm import Machine

CONFIG = """controller = "vm"
[[nodes]]
names = "vm"
gpus = 2
[jobs]
kill_after = "5s"
private_tmp = false
[booking]
[health]
every = "2s"
mount_limit = "3s"
off = ["settings", "space /", "speed"]
freeze_below = "6M"
hold_below = "9M"
warn_below = "12M"
"""

# /work is mounted late, once /run/late exists. No driver is behind the GPUs' files.
SET_UP = """
mkdir -p /srv/work /srv/small /work /small
chmod 777 /srv/work
cat >>/etc/fstab <<END
tmpfs /srv/small tmpfs size=24m,mode=777
127.0.0.1:/srv/small /small nfs4 nofail,x-systemd.requires=nfs-server.service
127.0.0.1:/srv/work /work nfs4 nofail,x-systemd.requires=late.service
END
cat >/etc/exports <<END
/srv/work 127.0.0.1(rw,no_subtree_check,fsid=1)
/srv/small 127.0.0.1(rw,no_subtree_check,fsid=2)
END
cat >/etc/systemd/system/late.service <<END
[Unit]
DefaultDependencies=no
After=nfs-server.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=sh -c 'until [ -e /run/late ]; do sleep 0.5; done'
END
printf 'c /dev/nvidia%d 666 - - - 195:%d\\n' 0 0 1 1 >/etc/tmpfiles.d/gpus.conf
systemd-tmpfiles --create gpus.conf
touch /run/late
systemctl daemon-reload
mount /srv/small
systemctl restart nfs-server
systemctl start work.mount small.mount
"""

PAM_LINES = """
account [success=ok module_unknown=ignore default=die] pam_muster.so allow=staff
session [success=ok module_unknown=ignore default=die] pam_muster.so allow=staff
"""

# Holds so many MiB, and then runs the rest of its arguments.
HOG = """#!/usr/bin/perl
vec($held, (shift @ARGV) << 20, 8) = 1;
exit(system(@ARGV) == 0 ? 0 : 1);
"""


def gate(name):
    """A job's script that runs until the test opens the gate."""
    return f"echo began; until [ -e /run/gate.{name} ]; do sleep 0.5; done"


class Site(Commands):
    """Commands are ada's unless another user is given. They belong to no login session."""

    def __init__(self, machine):
        self.machine = machine
        self.sh = machine.sh
        machine.put("/usr/local/bin/hog", HOG, "755")

    def install(self, deb):
        self.machine.put("/root/muster.deb", deb)
        self.sh("dpkg --install muster.deb")

    def form_cluster(self, with_nfs=True):
        if with_nfs:
            self.sh(SET_UP)
        self.sh("muster cluster init /etc/muster --controller vm --nodes vm")
        self.machine.put("/etc/muster/muster.toml", CONFIG)
        self.sh("systemctl enable --now muster-controller muster-agent")
        self.await_node("idle")

    def start(self, *command, user="ada", folder=None):
        return self.machine.start(
            "setpriv", "--reuid", user, "--regid", user, "--init-groups", "--reset-env",
            "env", "--chdir", folder or ("/root" if user == "root" else f"/home/{user}"), *command)

    def run(self, script, *options, **how):
        """The output of a job that must succeed."""
        return self.output(self.submit(script, *options, **how))

    def begin(self, script, *options, **how):
        job = self.submit(script, *options, **how)
        self.await_output(job, "began")
        return job

    def history(self, name):
        return " ".join(super().history(name).split())

    def open_gate(self, name):
        self.sh(f"touch /run/gate.{name}")

    def set_private_tmp(self, is_on):
        self.sh(f"sed -i 's/^private_tmp.*/private_tmp = {json.dumps(is_on)}/' "
                "/etc/muster/muster.toml; muster cluster reload")

    def await_node(self, state):
        return wait_until(lambda: (node := self.nodes()["vm"])["state"] == state and node)

    def await_job(self, job, condition):
        return wait_until(lambda: condition(record := self.job(job)) and record)

    def check(self, name, *options, user="root"):
        checks = json.loads(self.muster("health", "--json", *options, user=user).out)
        return next((each for each in checks if each["name"] == name), {"message": ""})

    def await_logout(self, user):
        """Until logind has done all that it does when a user has gone."""
        wait_until(lambda: self.sh(f"id -u {user}") not in self.sh("ls /run/systemd/users").split())


@contextmanager
def booted(parent_folder, kernel_options=""):
    """A Site on a new machine, which has no Muster yet."""
    with Machine(Path(tempfile.mkdtemp(dir=parent_folder)), kernel_options) as machine:
        yield Site(machine)
