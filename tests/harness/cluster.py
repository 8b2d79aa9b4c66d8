"""Muster's own clusters: the personal one, and a shared one on namespace hosts."""

import json
import os
import re
import secrets
import shutil
import signal
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, Optional, Sequence

from tests.harness.hosts import Hosts
from tests.harness.jobs import write_program
from tests.harness.processes import Process, Word, wait_until

Record = dict[str, Any]


class Commands:
    """What a user does, at either kind of cluster."""

    def start(self, *command: Word, **how: Any) -> Process:
        raise NotImplementedError

    def muster(self, *arguments: Word, **how: Any) -> Process:
        """Waits for it, however it ends."""
        return self.start("muster", *arguments, **how).wait()

    def ask(self, *arguments: Word, **how: Any) -> Any:
        return json.loads(self.muster(arguments[0], "--json", *arguments[1:], **how).check().out)

    def submit(self, command: str, *options: Word, **how: Any) -> int:
        return int(self.ask("submit", *options, "--wrap", command, **how)["id"])

    def job(self, name: Word) -> Record:
        found: list[Record] = self.ask("jobs", name)
        assert len(found) == 1, found
        return found[0]

    def finish(self, name: Word) -> Record:
        self.muster("wait", name)
        return self.job(name)

    def output(self, name: Word) -> str:
        """Of a job that must succeed."""
        waited = self.muster("wait", name)
        text = self.muster("logs", name).out
        assert waited.code == 0, waited.err + text
        return text

    def history(self, name: Word) -> str:
        return self.muster("why", name).out

    def await_output(self, name: Word, text: str, times: int = 1) -> str:
        def output() -> str:
            has_ended = self.job(name)["ended"] is not None
            so_far = self.muster("logs", name).out
            assert so_far.count(text) >= times or not has_ended, (self.job(name), so_far)
            return so_far if so_far.count(text) >= times else ""
        return wait_until(output)

    def nodes(self) -> dict[str, Record]:
        return {node["name"]: node for node in self.ask("nodes")}

    def cancel_all(self) -> None:
        if ids := [job["id"] for job in self.ask("jobs")]:
            self.muster("cancel", *ids).check()
            self.muster("wait", *ids)


class Personal(Commands):
    """A context. Its PATH hides any Slurm or PBS that this machine has."""

    def __init__(self, folder: Path) -> None:
        self.state = folder / "state"
        self.mocks = folder / "mocks"
        self.mocks.mkdir()
        self.env: dict[str, Word] = {"XDG_STATE_HOME": self.state, "MUSTER_CONFIG": "",
                                     "PATH": f"{self.mocks}:{os.environ['PATH']}"}
        for name in ("scontrol", "qstat"):
            self.mock(name, "exit 1")

    def __enter__(self) -> "Personal":
        assert not Path("/etc/muster/muster.toml").exists(), "this machine is in a real cluster"
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel_all()
        self.muster("cluster", "stop").check()

    def mock(self, name: str, body: str) -> None:
        write_program(self.mocks / name, body)

    def start(self, *command: Word, env: Optional[Mapping[str, Word]] = None,
              **options: Any) -> Process:
        return Process(command, {**self.env, **(env or {})}, **options)


class Shared(Commands):
    """A context with a controller on head, and an agent on each other host."""

    def __init__(self, hosts: Hosts, folder: Path, init: Sequence[Word] = ("--cpus", 4),
                 nodes: Optional[Sequence[str]] = None) -> None:
        self.hosts = hosts
        self.home = folder
        self.folder = folder / "cluster"
        self.config = self.folder / "muster.toml"
        self.names = list(nodes or hosts.names)
        # With an empty root, no agent acts on this machine's own sensors, CPUs or services.
        self.env: dict[str, Word] = {"MUSTER_CONFIG": self.config,
                                     "MUSTER_SYSTEM_ROOT": self.folder / "no-machine"}
        self.env_of: dict[str, dict[str, Word]] = {}  # More, for the daemons of some hosts.
        self._config_of: dict[str, Path] = {}
        self.daemons: dict[str, Process] = {}
        self.initialise(init)

    def initialise(self, init: Sequence[Word]) -> None:
        self.muster("cluster", "init", self.folder, "--controller", "head",
                    "--nodes", ",".join(self.names), *init).check()

    def __enter__(self) -> "Shared":
        for host in ["head", *self.hosts.names]:
            self.revive(host)
        self.await_state("idle", *self.names)
        return self

    def __exit__(self, *_: object) -> None:
        for host in ["head", *self.hosts.names]:
            self.hosts.crash(host)
        for daemon in self.daemons.values():
            daemon.wait()
        for record in self.folder.glob("**/state/*/runs/*.run"):
            groups = re.findall(rb"/sys/[ -~]*?/muster-job-\d+-\w{16}", record.read_bytes())
            for group in groups:
                if (state := Path(os.fsdecode(group), "freezer.state")).exists():
                    state.write_text("THAWED")
            for group in groups:
                wait_until(lambda: self._remove(group))

    def configure(self, **settings: str) -> None:
        """Fills in settings that the file has as comments. Each value is TOML."""
        text = self.config.read_text()
        for name, value in settings.items():
            line = f"{name} = {value}"
            text, count = re.subn(rf"(?m)^(# )?{name} = .*", lambda _: line, text, count=1)
            assert count == 1, name
        self.config.write_text(text)

    def append(self, toml: str) -> None:
        with self.config.open("a") as config:
            config.write(toml)

    def add_settings(self, toml: str) -> None:
        """To the end of the file, for a cluster that is running."""
        self.append(toml)
        self.muster("cluster", "reload").check()

    def separate(self, host: str, toml: str = 'controller = "head"\n') -> Path:
        """Gives the host a folder of its own, with only its key and this file, for its daemon and
        its commands. Call it before they start."""
        config = self._config_of[host] = self.folder / f"on-{host}/muster.toml"
        (config.parent / "keys").mkdir(0o700, parents=True)
        shutil.copy(self.folder / f"keys/{host}.key", config.parent / "keys")
        config.write_text(toml)
        return config

    def start(self, *command: Word, user: Optional[str] = None,
              env: Optional[Mapping[str, Word]] = None, **how: Any) -> Process:
        # With no groups, so that a job which has them got them from its node.
        as_user = ["setpriv", "--reuid", user, "--regid", user, "--clear-groups"] if user else []
        config = self._config_of.get(how.get("on", "head"))
        own = {"MUSTER_CONFIG": config} if config else {}
        return self.hosts.start(*as_user, *command, env={**self.env, **own, **(env or {})}, **how)

    def revive(self, host: str, **how: Any) -> Process:
        role = "controller" if host == "head" else "agent"
        how.setdefault("env", self.env_of.get(host))
        self.daemons[host] = self.start("musterd", role, on=host, **how)
        return self.daemons[host]

    def start_standby(self) -> None:
        """For a cluster whose standby is its last host. Each controller's host needs an agent as
        well, so head's is the daemon "head-agent", and the second controller is "standby"."""
        self.daemons["head-agent"] = self.start("musterd", "agent")
        self.daemons["standby"] = self.start("musterd", "controller", on=self.hosts.names[-1])
        self.daemons["standby"].await_output("standing by")

    def reboot(self, host: str) -> None:
        """It comes back with no daemon running."""
        self.hosts.crash(host)
        (self.folder / f"state/{host}/runs/identity").unlink(missing_ok=True)

    def events(self, topic: str) -> list[str]:
        return [event["text"] for event in self.ask("events", "--topic", topic, "--since", "1d")]

    def kill(self, host: str) -> None:
        """Only its daemon."""
        self.daemons[host].popen.send_signal(signal.SIGKILL)
        self.daemons[host].wait()

    @contextmanager
    def stalled(self, host: str = "head") -> Iterator[None]:
        """The daemon keeps its connections, and answers none."""
        self.daemons[host].popen.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.daemons[host].popen.send_signal(signal.SIGCONT)

    def await_state(self, state: str, *names: str) -> None:
        def has_come() -> bool:
            nodes = self.nodes()
            return all(nodes[name]["state"] == state for name in names)
        wait_until(has_come)

    @staticmethod
    def _remove(group: bytes) -> bool:
        with suppress(OSError):
            os.rmdir(group)
        return not os.path.exists(group)


@contextmanager
def running_cluster(parent: Path, count: int, prepare: Callable[[Shared], object] = lambda _: None,
                    init: Sequence[Word] = ("--cpus", 4)) -> Iterator[Shared]:
    """One on `count` hosts of its own, for a fixture that many tests share. `prepare` is called
    before its daemons start."""
    home = Path(tempfile.mkdtemp(dir=parent))
    home.chmod(0o755)
    with Hosts(count) as hosts:
        cluster = Shared(hosts, home, init)
        prepare(cluster)
        with cluster:
            yield cluster


def _edit_users(tool: str, *arguments: str) -> None:
    """Waits only while another process has locked the password or group file."""
    def has_ended() -> bool:
        done = Process([f"/usr/sbin/{tool}", *arguments], {"LC_ALL": "C"}).wait()
        assert done.code == 0 or "cannot lock" in done.err, done
        return done.code == 0
    wait_until(has_ended)


@contextmanager
def real_users(count: int) -> Iterator[list[str]]:
    """Makes them, and removes them. Each has a group of its own, and the first is also in the
    second's."""
    # Random, since a run that was killed leaves its users behind, and its process id recurs.
    stem = f"mustertest{secrets.token_hex(3)}"
    names = [stem + letter for letter in "abcdefgh"[:count]]
    made = []
    try:
        for name in names:
            _edit_users("useradd", "--no-create-home", "--user-group", "--no-log-init", name)
            made.append(name)
        _edit_users("usermod", "--append", "--groups", names[1], names[0])
        yield names
    finally:
        for name in made:  # In this order, for a group that still has a member is left behind.
            _edit_users("userdel", "--force", name)
