"""qsub, qselect, qdel, qstat and pbsdsh. Where TORQUE and OpenPBS differ, they follow OpenPBS. The
first argument names the command. Jobs run on namespace hosts, one at a time.

$PBS_STAND_IN is a folder with a file `ssh`, and one for each job."""

import fcntl
import getopt
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

SPOOL = Path(os.environ["PBS_STAND_IN"])
SERVER = "head.cluster.example"


def save(number, **changes):
    path = SPOOL / f"{number}.job"
    job = {**(json.loads(path.read_text()) if path.exists() else {}), **changes}
    draft = SPOOL / f"draft.{os.getpid()}"
    draft.write_text(json.dumps(job))
    draft.rename(path)


def jobs():
    return {int(path.stem): json.loads(path.read_text()) for path in SPOOL.glob("*.job")}


def serve(number, nodes, lines_each, cpus):
    """Runs the script as PBS would: in the home directory, without the submitter's environment."""
    with open(SPOOL / "nodes.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if jobs()[number]["state"] != "Q":
            return
        (SPOOL / "nodefile").write_text("".join(f"n{i + 1}\n" * lines_each for i in range(nodes)))
        save(number, exec_host="+".join(f"n{i + 1}/0*{cpus}" for i in range(nodes)))
        script = subprocess.Popen([
            SPOOL / "ssh", "n1", f"PBS_STAND_IN={SPOOL} PBS_NODEFILE={SPOOL}/nodefile",
            f"NCPUS={cpus} PBS_JOBID={number}.{SERVER}",
            f"PATH={SPOOL}:$PATH exec sh {SPOOL}/{number}.sh"])
        save(number, state="R", pid=script.pid)
        script.wait()
        save(number, state="C")


def qsub(arguments):
    options, operands = getopt.getopt(arguments, "j:l:N:o:q:r:S:")
    given = dict(options)
    if given.get("-q", "batch") != "batch":
        sys.exit("qsub: Unknown queue")
    assert not operands and re.fullmatch(r"[A-Za-z]\S{0,14}", given["-N"])
    number = len(jobs()) + 1
    (SPOOL / f"{number}.sh").write_text(sys.stdin.read())
    save(number, name=given["-N"], state="Q")
    print(f"{number}.{SERVER}", flush=True)
    if os.fork() == 0:
        os.setsid()
        asked = {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", given["-l"])}
        serve(number, asked.get("select", asked.get("nodes")), asked.get("ppn", 1),
              asked.get("ncpus", asked.get("ppn", 1)))


def qselect(arguments):
    given = dict(getopt.getopt(arguments, "N:s:")[0])
    assert set(given.get("-s", "")) <= set("EHQRTW")
    for number, job in jobs().items():
        if job["name"] == given["-N"] and job["state"] in given.get("-s", job["state"]):
            print(f"{number}.head")


def qdel(arguments):
    for number in (int(name.partition(".")[0]) for name in arguments):
        job = jobs()[number]
        save(number, state="C")
        if job["state"] == "R" and Path(f"/proc/{job['pid']}").exists():
            os.kill(job["pid"], signal.SIGTERM)


def qstat(arguments):
    option, name = arguments
    assert option == "-f"
    print(f"Job Id: {name}\n    exec_host = {jobs()[int(name.partition('.')[0])]['exec_host']}")


def pbsdsh(arguments):
    """The task gets neither stdin nor the caller's environment. Its status is only printed."""
    options, command = getopt.getopt(arguments, "n:")
    host = Path(os.environ["PBS_NODEFILE"]).read_text().split()[int(dict(options)["-n"])]
    with open(SPOOL / "called", "a") as called:
        print(host, file=called)
    if status := subprocess.call([SPOOL / "ssh", host, "exec", *command], stdin=subprocess.DEVNULL):
        print(f"pbsdsh: task 0x00000002 exit status {status}")


if __name__ == "__main__":
    commands = {command.__name__: command for command in [qsub, qselect, qdel, qstat, pbsdsh]}
    commands[sys.argv[1]](sys.argv[2:])
