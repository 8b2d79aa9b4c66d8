"""Gives the same commands to a real Slurm and to Muster, and compares what comes of them."""

import json
import re
import shlex
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.harness.hosts import Hosts, Slurm
from tests.harness.jobs import write_program
from tests.harness.processes import wait_until

pytestmark = pytest.mark.waits

# The deliberate differences. Nothing else may differ, but for ids, folders and moments.
VARIABLES_OF_SLURM_ALONE = re.compile(
    r"SLURM_(CONF|WORKING_CLUSTER|NODE_ALIASES|TOPOLOGY_\w+|TASK_PID|UMASK|LAUNCH_NODE_IPADDR"
    r"|SRUN_COMM_\w+|STEP_LAUNCHER_PORT|SCRIPT_CONTEXT|JOB_ACCOUNT|PRIO_PROCESS|DISTRIBUTION"
    r"|\w+_PACK_GROUP_0)|SRUN_DEBUG")
VARIABLES_THAT_SALLOC_ADDS = re.compile(r"SLURM_JOB_(USER|UID|GID)")
VARIABLES_THAT_FOLLOW_A_SMALL_STEP = re.compile(r"SLURM_(NODELIST|CPUS_ON_NODE)")
VARIABLES_OF_LATER_SLURMS = re.compile(r"SLURM_JOB_(START|END)_TIME")
VARIABLES_OF_THE_SITE = re.compile(r"SLURM_CLUSTER_NAME")
KEYS_OF_THE_SITE = {"Priority", "AllocNode:Sid", "Account", "TRES", "RunTime"}

SCENE = {
    "failed": "-J failing -t 5 --wrap 'srun true; srun false; exit 3'",
    "done": "-J pair -t 5 -a 1,3 --wrap true",
    "wide": "-J wide -N2 --ntasks-per-node=2 --mem=100 --comment=hi -t 30 "
            "--wrap 'srun true; srun sh -c \"echo up; exec sleep 900\"'",
    "array": "-H -J averyverylongname -a 1-5%2 -t 1-0 --wrap true",
    "held": "-H -J held -c2 --mem-per-cpu=1G -p small -t 90 --wrap true",
    "after": "-J after -t 5 -d afterok:{wide} --wrap true",
    "gone": "-H -J gone -t 5 --wrap true",
}


class Side:
    """One of the two systems, with the scene set on it."""

    def __init__(self, start, parent):
        self._start = start
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.ids = {}

    def run(self, line):
        """The exit code and the output, in which jobs have the scene's names."""
        words = shlex.split(re.sub(r"{(\w+)}", lambda name: self.ids[name[1]], line))
        done = self._start(*words, cwd=self.folder, env={"PWD": self.folder}).wait()
        text = re.sub(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d|\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}",
                      "MOMENT", done.out.replace(str(self.folder), "FOLDER"))
        for name, job in self.ids.items():
            text = re.sub(rf"(?<!\d){job}(?!\d)", name[:len(job)].ljust(len(job), "~"), text)
        return done.code, text

    def submit(self, name, options):
        code, text = self.run(f"sbatch --parsable {options}")
        assert code == 0
        self.ids[name] = text.strip()

    def await_end(self, name):
        wait_until(lambda: self.run(f"squeue -h -j {{{name}}}")[1] == "")

    def set_scene(self):
        for name, options in SCENE.items():
            self.submit(name, f"-A proj {options}")
            if name in ("failed", "done"):
                self.await_end(name)
        # Cancelled before Slurm's accounts have it, a job is recorded without its details.
        wait_until(lambda: "main" in self.run("sacct -nPX -o Partition -j {gone}")[1])
        self.run("scancel {gone}")
        output = self.folder / f"slurm-{self.ids['wide']}.out"
        wait_until(lambda: output.exists() and output.read_text().count("up") == 4)
        # Slurm's accounts lag behind.
        wait_until(lambda: self.run("sacct -nPX -o Partition,State -j {gone},{wide},{held},{array}"
                                    ",{after}")[1].count("|") == 5
                   and "CANCELLED" in self.run("sacct -j {gone}")[1]
                   and "Dependency" in self.run("squeue -j {after}")[1])


@pytest.fixture(scope="module")
def sides(compat_cluster, public_folder):
    muster = Side(compat_cluster.start, public_folder)
    # Ids of five digits take the same room on both sides, and look like no other number.
    muster.submit("filler", "-H -a 0-10000 --wrap true")
    muster.run("scancel {filler}")
    muster.ids.clear()
    with ExitStack() as stack:
        hosts = stack.enter_context(Hosts(3))
        hosts.env["ACCOUNTING"] = 1
        stack.enter_context(Slurm(hosts, "PartitionName=small Nodes=ALL MaxTime=2:00:00",
                                  "FirstJobId=50001", "SchedulerParameters=batch_sched_delay=0"))
        stack.callback(compat_cluster.cancel_all)
        slurm = Side(hosts.start, public_folder)
        slurm.set_scene()
        muster.set_scene()
        yield slurm, muster


def assert_alike(sides, line, blur=lambda text: text):
    slurm, muster = [f"{blur(text)}exit {code}" for code, text in (s.run(line) for s in sides)]
    assert muster == slurm


def without_times_used(text):
    return re.sub(r"(?<= )[ \d]\d:\d\d(?= +([\d:]+ +)*n)", " T:TT", text)


@pytest.mark.parametrize("line", [
    "squeue", "squeue -l", "squeue --start -S i -o '%i %r'", "squeue -r -S i", "squeue -s",
    "squeue -h -t pd -S -j", "squeue -p small", "squeue -w n2", "squeue -n held,wide --me",
    "squeue -j {array}_2", "squeue -j {failed}", "squeue -j {failed},{gone} -t all -o '%i %T %R'",
    "squeue -S P,-l,i -o 'x%i|%.6j|%5u|%b %c %C %D %E %f %F %g %h %k %K %l %m %N %q %U %V %y %Z'",
    "squeue -O JobArrayID,StateCompact:4,Reason:.14,Name:5x,ArrayTaskID,BatchHost",
    "squeue -j 999999", "squeue -j 999998,999999", "squeue -j x", "squeue -t odd", "squeue --odd",

    "sinfo", "sinfo -l", "sinfo -s", "sinfo -R", "sinfo -o %P", "sinfo -h -t idle",
    "sinfo -p small -n n1,n3", "sinfo -o '%c %C %F %A %t'",
    # Slurm lists a node's partitions in no fixed order.
    "sinfo -N -p main", "sinfo -N -p small -o '%n %R %T %l %G'",
    "sinfo -O Partition,CPUsState,NodeList:8",

    "sacct -P -j {failed},{wide},{gone} -o JobID,JobName,Partition,NCPUS,State,ExitCode",
    "sacct -j {array} -o JobID,JobName,State",
    "sacct -b -j {failed}", "sacct -p -j {wide}.0 -o jobid,state", "sacct -j 999999",
    "sacct -l -j 999999", "sacct -nXP -j {done} -o JobID,State,NodeList",
    "sacct -X -j {wide},{held} -o jobid%8,nodelist%-12,jobname%3,timel,reqmem,user,nnodes,ncpus",
    "sacct -P --delimiter=, -j {failed} -o NTasks,UID,Group,QOS,Start,End,TimelimitRaw,WorkDir",
    "sacct -nXP -S now-1hour -E now -s F --name failing -o JobID",
    "sacct -j x", "sacct -o odd", "sacct -S odd",

    "sstat -a -j {wide} -o JobID,NTasks,Nodelist", "sstat -nP -j {wide} -o JobID",
    "sstat -j {failed} -o JobID,MaxRSS,AveCPU", "sstat",

    "scontrol ping", "scontrol show hostnames a,n[08-11]", "scontrol show hostlist n1,n2,n5",
    "scontrol show hostlistsorted n3,n1,n2", "scontrol show job 999999", "scontrol odd",
    "scontrol hold 999999", "scontrol hold {failed}", "scontrol requeue {held}",
    "scontrol update JobId={held} Odd=1", "scontrol update NodeName=n3 State=DRAIN",

    "scancel", "scancel 999999", "scancel {failed}", "scancel x", "scancel -s ODD {wide}",
    "scancel -s USR1 {failed}", "scancel -t odd", "sacctmgr list qos format=name",

    "sreport odd", "sreport cluster odd", "sreport -T odd cluster utilization", "sdiag --odd",
    "sdiag -r",

    "sbatch --odd", "sbatch --time=odd --wrap true", "sbatch -p odd --wrap true", "sbatch missing",
    "sbatch -Q --wait --wrap 'exit 7'", "srun -Q sh -c 'exit 5'", "srun -Q -l echo hello",
    "srun -Q missing", "srun -Q sh -c 'kill -TERM $$'", "salloc -Q sh -c 'exit 6'",
])
def test_output_and_exit_code(sides, line):
    assert_alike(sides, line, without_times_used)


@pytest.mark.parametrize("subject", ["job {wide}", "job {held}", "job {failed}", "partition small"])
def test_every_pair_that_scontrol_shows_is_slurms(sides, subject):
    slurm, muster = [dict(re.findall(r"(\S+?)=(\S*)", side.run(f"scontrol show {subject}")[1]))
                     for side in sides]
    keys = set(muster) - KEYS_OF_THE_SITE
    assert len(keys) > 25
    assert {key: muster[key] for key in keys} == {key: slurm.get(key) for key in keys}


def json_of(side, line, key):
    """A job's id has become its name in the scene, which needs quotes."""
    text = re.sub(r'(?<=": )([a-z~]{5})(?<!false)(?=,?\n)', r'"\1"', side.run(line)[1])
    return json.loads(text.replace("\\/", "/").replace(str(side.folder), "FOLDER"))[key]


def flattened(value, path=""):
    """Maps each path to its value. It undoes what later Slurms wrap around a number or a state."""
    if isinstance(value, dict) and "infinite" in value:
        value = value["number"] if value["set"] else None
    if isinstance(value, list) and len(value) == 1 and re.search("state|status", path):
        value = value[0]
    if not isinstance(value, dict):
        return {path: value}
    return {inner: leaf for key, member in value.items()
            for inner, leaf in flattened(member, f"{path}/{key}".lstrip("/")).items()}


def assert_same_facts(slurm, muster, excused, least):
    slurm, muster = flattened(slurm), flattened(muster)
    keys = {key for key in slurm.keys() & muster.keys() if not re.fullmatch(excused, key)}
    assert len(keys) >= least
    assert {key: muster[key] or None for key in keys} == {key: slurm[key] or None for key in keys}


@pytest.mark.parametrize("name", ["wide", "held", "averyverylongname"])
def test_squeue_json_has_slurms_facts(sides, name):
    # Slurm 22.05 ignores every filter.
    slurm, muster = [next(job for job in json_of(side, "squeue --json", "jobs")
                          if job["name"] == name) for side in sides]
    assert_same_facts(slurm, muster, r"\w+_time|cluster|priority|tres_\w+_str|state_description"
                      r"|standard_\w+|cpus_per_task|account", least=35)
    assert bool(slurm["start_time"]) == bool(muster["start_time"]["number"])


@pytest.mark.parametrize("name", ["failed", "wide"])
def test_sacct_json_has_slurms_facts(sides, name):
    slurm, muster = [json_of(side, f"sacct --json -j {{{name}}}", "jobs")[0] for side in sides]
    # The JSON of Slurm 22.05 lacks the comment, and has every exit code as 0. Its table is right.
    assert_same_facts(slurm, muster, r"time/(?!limit).*|cluster|priority|steps|tres/.*|account"
                      r"|comment/.*|.*exit_code/.*", least=18)
    codes = sides[0].run(f"sacct -nP -o ExitCode -j {{{name}}}")[1].split()
    assert codes == [f"{one['exit_code']['return_code']['number']}:0"
                     for one in (muster, *muster["steps"])]
    assert len(slurm["steps"]) == len(muster["steps"]) == 3
    for theirs, ours in zip(slurm["steps"], muster["steps"]):
        assert_same_facts(theirs, ours, r"time/.*|tres/.*|step/id|exit_code/.*", least=6)


def test_sinfo_json_has_slurms_facts(sides):
    """Slurm 22.05 lists nodes, and later ones the lines of sinfo."""
    slurm = {(queue, node["name"]): (node["state"].upper(), node["cpus"], node["alloc_cpus"])
             for node in json_of(sides[0], "sinfo --json", "nodes") for queue in node["partitions"]}
    assert slurm == {
        (line["partition"]["name"], name): (*line["node"]["state"], line["cpus"]["maximum"],
                                            line["cpus"]["allocated"] / line["nodes"]["total"])
        for line in json_of(sides[1], "sinfo --json", "sinfo") for name in line["nodes"]["nodes"]}


def test_sdiag_counts_as_slurm_does(sides):
    def counts(side):
        side.run("sdiag -r")
        side.submit("counted", "-W -o /dev/null --wrap true")
        side.submit("dropped", "-H --wrap true")
        side.run("scancel {dropped}")
        return dict(re.findall(r"(?m)^\s*(\w[^:\n]*): +(\d+)$", side.run("sdiag")[1]))

    slurm, muster = map(counts, sides)
    assert {key for key in muster if "save" not in key} <= slurm.keys() | {"Cycles per minute"}
    for key in ("submitted", "started", "completed", "canceled", "failed"):
        assert muster[f"Jobs {key}"] == slurm[f"Jobs {key}"]


def test_changes(sides):
    for side in sides:
        side.submit("moved", "-J moved --begin=now+1hour -t 5 -a 1-4 --wrap true")
    for line in ("scontrol uhold {moved}", "scancel {moved}_[2-3]",
                 "scontrol update JobId={moved}_4 TimeLimit=1:30:00 Comment=late",
                 "scontrol update JobId={moved}_1 QOS=normal",
                 "squeue -r -j {moved} -S i -o '%i %l %k %r %q'", "scancel --name moved",
                 "squeue -n moved", "scontrol update NodeName=n3 State=DRAIN Reason='bad disk'",
                 "sinfo", "sinfo -R -o '%E %N %T'", "scontrol update NodeName=n3 State=RESUME"):
        assert_alike(sides, line)
    wait_until(lambda: "idle\n" in sides[0].run("sinfo -n n3 -o %t")[1])


def test_a_begin_time_is_the_start_only_while_it_is_to_come(sides):
    for name, begin in (("late", "2037-01-01T10:00:00"), ("due", "now")):
        for side in sides:
            side.submit(name, f"-H --begin={begin} -t 5 --wrap true")
        # Without their punctuation, the moments are not blurred.
        assert_alike(sides, f"sh -c 'scontrol show job {{{name}}} | grep StartTime | tr -d :-'")
        assert_alike(sides, f"squeue -h -j {{{name}}} -o %S")
        assert_alike(sides, f"scancel {{{name}}}")


def test_time_limits(sides):
    for job, old in (("wide", 30), ("held", 90)):
        for change in ("=20", "=+15", "=-5", "+=10", f"={old}"):
            assert_alike(sides, f"scontrol update JobId={{{job}}} TimeLimit{change}")
            assert_alike(sides, f"squeue -h -j {{{job}}} -o %l")


def test_suspend_and_requeuehold(sides):
    for side in sides:
        side.submit("paused", "-J paused --requeue -t 5 -w n3 --wrap 'echo up; exec sleep 900'")
        wait_until((side.folder / f"slurm-{side.ids['paused']}.out").exists)
    for verb, state in (("suspend", "SUSPENDED"), ("resume", "RUNNING"),
                        ("requeuehold", "PENDING")):
        assert_alike(sides, f"scontrol {verb} {{paused}}")
        for side in sides:
            wait_until(lambda: side.run("squeue -h -j {paused} -o %T")[1] == f"{state}\n")
    assert_alike(sides, "scontrol suspend {paused}")
    assert_alike(sides, "scancel {paused}")


def test_partition_states(sides):
    assert_alike(sides, "scontrol update PartitionName=small State=DOWN")
    for side in sides:
        side.submit("stuck", "-J stuck -p small -t 5 --wrap true")
        wait_until(lambda: side.run("squeue -h -j {stuck} -o %r")[1] == "PartitionDown\n")
    assert_alike(sides, "scancel {stuck}")
    for state in ("DOWN", "DRAIN", "INACTIVE", "SIDEWAYS", "UP"):
        assert_alike(sides, f"scontrol update PartitionName=small State={state}")
        assert_alike(sides, "sinfo -o '%P %a %.5a'")
        assert_alike(sides, "scontrol show partition small",
                     lambda text: re.search(r"State=\w+", text)[0])


def test_a_reboot_is_refused_where_the_site_has_no_means_for_it(sides):
    assert_alike(sides, "scontrol reboot ASAP reason=kernel n3")
    assert_alike(sides, "scontrol cancel_reboot")


@pytest.mark.parametrize("line", [
    "sbatch --test-only -w n3 -n2 -t 5 --wrap true", "srun --test-only -w n3 -p small -t 5 true",
    "sbatch --test-only -p nowhere --wrap true", "sbatch --test-only -N9 --wrap true",
])
def test_test_only(sides, line):
    assert_alike(sides, f"sh -c '{line} 2>&1'", lambda text: str(re.findall(
        r"to start at MOMENT using \d+ processors on nodes \S+ in partition \w+", text)))


@pytest.mark.parametrize("line", [
    "sbatch -W -o /dev/null -w n3 -J one --wrap './note'",
    "sbatch -W -o /dev/null -N2 -w n[2-3] --ntasks-per-node=2 -c2 --mem=100 --wrap './note'",
    "sbatch -W -o /dev/null -w n3 -a 2-6:4 --mem-per-cpu=50 --wrap './note'",
    "sbatch -W -o /dev/null -N2 -w n[2-3] --ntasks-per-node=2 --wrap 'srun ./note'",
    "sbatch -W -o /dev/null -N2 -w n[2-3] --ntasks-per-node=2 --wrap 'srun -N1 -n1 ./note'",
    "srun -w n3 -n2 ./note", "salloc -J in -w n3 -n2 ./note", "salloc -J in -w n3 -n2 srun ./note",
])
def test_environment(sides, line):
    excused = [VARIABLES_OF_SLURM_ALONE, VARIABLES_OF_LATER_SLURMS]
    excused += [VARIABLES_THAT_SALLOC_ADDS] if line.startswith("salloc") else []
    excused += [VARIABLES_THAT_FOLLOW_A_SMALL_STEP] if "srun -N1" in line else []

    def variables(side):
        write_program(side.folder / "note", "env >noted.$SLURM_ARRAY_TASK_ID.$SLURM_PROCID")
        assert side.run(line)[0] == 0
        found = {}
        for file in side.folder.glob("noted.*"):
            for name, value in re.findall(r"(?m)^((?:SLURM|SRUN)\w+)=(.*)", file.read_text()):
                if any(pattern.fullmatch(name) for pattern in excused):
                    continue
                value = re.sub(r"^\d{5}$", "ID", value.replace(str(side.folder), "FOLDER"))
                found[file.name, name] = "" if VARIABLES_OF_THE_SITE.fullmatch(name) else value
            file.unlink()
        assert found
        return found

    slurm, muster = map(variables, sides)
    assert muster == slurm


@pytest.fixture(scope="module")
def hour_of_usage(sides):
    """Words for sreport that choose an hour in which two accounts have had a job each."""
    wait_until(lambda: time.localtime().tm_min < 59, limit_s=70)
    start, end = (time.strftime("%FT%H:00:00", time.localtime(time.time() + s)) for s in (0, 3600))
    sides[0].run("sacctmgr -i add account large,little")
    sides[0].run("sacctmgr -i add user root account=large,little")
    both = "-j {large},{little}"
    # Slurm learns of new accounts late, and its accounts of new jobs.
    wait_until(lambda: "Account=little UserName=root" in sides[0].run("scontrol show assoc_mgr")[1])
    for side in sides:
        side.submit("large", "-H -A large -n6 -o /dev/null --wrap 'sleep 3'")
        side.submit("little", "-H -A little -n1 -o /dev/null --wrap 'sleep 3'")
    for side in sides:
        wait_until(lambda: side.run(f"sacct -nXP -o Partition {both}")[1] == "main\n" * 2)
        side.run("scontrol release {large},{little}")
    for side in sides:
        wait_until(lambda: side.run(f"sacct -nXP -o State {both}")[1] == "COMPLETED\n" * 2)

    def is_rolled_up():
        sides[0].run(f"sacctmgr -i rollup {start} {end}")
        report = sides[0].run(f"sreport -nP user top format=Account start={start} end={end}")[1]
        return {"large", "little"} <= set(report.split())

    wait_until(is_rolled_up, pause_s=0.5)
    return f"start={start} end={end}"


@pytest.mark.parametrize("report", [
    "cluster utilization", "cluster utilization -P -t hourper -T cpu,mem",
    "cluster utilization -n format=TresCount,Down", "cluster AccountUtilizationByUser ACCOUNTS",
    "cluster AccountUtilizationByUser tree -t secper ACCOUNTS",
    "cluster AccountUtilizationByUser -p users=root format=Account,Login%12,Used ACCOUNTS",
    "cluster UserUtilizationByAccount -t percent ACCOUNTS", "user top -T cpu,mem ACCOUNTS",
    "user top topcount=1 -nP ACCOUNTS", "job SizesByAccount -t hours",
    "job SizesByAccount grouping=2,8 printjobcount ACCOUNTS",
])
def test_sreport_layout(sides, hour_of_usage, report):
    def without_usage(text):
        if "printjobcount" not in report:
            text = re.sub(r"(?m)[ |]*(?<=[ |])[\d.]+%?(\([\d.]+%\))?(?=[ |]|$)", " N", text)
        return re.sub(r"(?m)^ *(head|t\w+\+?)(?=[ |])", "CLUSTER", text)

    words = report.replace("ACCOUNTS", "accounts=large,little")
    assert_alike(sides, f"sreport {words} {hour_of_usage}", without_usage)


def test_sreport_figures(sides, hour_of_usage):
    for side in sides:
        used = side.run(f"sreport -nP -t sec user top accounts=large format=Used {hour_of_usage}")
        held = side.run("sacct -nXP -o CPUTimeRAW -j {large}")
        assert 0 <= int(used[1]) - int(held[1]) <= 6  # sacct counts whole seconds, of six CPUs.
