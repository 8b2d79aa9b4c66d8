"""qsub and the rest of PBS's commands."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.harness.jobs import placement
from tests.harness.libraries import LIBRARIES
from tests.harness.processes import wait_until

HOLD = "echo up; exec sleep 1000"


def qsub(cluster, script, *options, **how):
    """Gives the job's number."""
    Path("job").write_text(script + "\n")
    printed = cluster.start("qsub", *options, "job", **how).check().out
    return re.fullmatch(r"(\d+)(\[\])?\.head\n", printed)[1]


def ask(cluster, *command):
    return cluster.start(*command).check().out


def states(cluster, *arguments):
    rows = [line.split() for line in ask(cluster, "qstat", *arguments).splitlines()[2:]]
    assert all(len(row) == 6 for row in rows)
    return {row[0]: row[4] for row in rows}


def test_a_script_with_a_directory_mail_and_mpirun(cluster, built, folder):
    Path("work").mkdir()
    job = qsub(cluster, f"""#!/bin/bash
#PBS -l nodes=2:ppn=4
#PBS -d {folder}/work
#PBS -m abe
#PBS -M ada@example.org
time -p mpirun {built('ring', 'openmpi4')}""")
    assert cluster.finish(job)["state"] == "completed"
    assert placement(Path(f"work/job.o{job}").read_text()) == ["n1"] * 4 + ["n2"] * 4
    assert Path(f"work/job.e{job}").read_text().startswith("real ")
    wait_until(lambda: 2 == sum("To: ada@example.org" in mail.read_text()
                                for mail in cluster.folder.parent.glob("mail.*")))


@pytest.mark.parametrize("whose", ["ours", "its own"])
@pytest.mark.parametrize("library", ["intel", "mpich5"])
def test_a_spawning_farm_whose_library_is_only_on_ld_library_path(cluster, built, folder, library,
                                                                  whose):
    farm = built("spawn_farm", library)
    mpiexec = "mpiexec" if whose == "ours" else LIBRARIES[library].mpiexec
    Path("lib").mkdir()
    cluster.start("sh", "-c", "gcc -shared -xc /dev/null -o lib/libneeded.so").check()
    job = qsub(cluster, f"""#!/bin/bash
#PBS -q small
#PBS -l nodes=2:ppn=8:xeon
#PBS -V
cd $PBS_O_WORKDIR
export LD_LIBRARY_PATH={folder}/lib LD_PRELOAD=libneeded.so
{mpiexec} -hostfile $PBS_NODEFILE -n 1 {farm} 2 n1 n2""", env={"MPIR_CVAR_CH4_NETMOD": "ofi"})
    assert "task 1 on n1\ntask 2 on n2\ntotal 5\n" in cluster.output(job)
    assert "libneeded" not in Path(f"job.e{job}").read_text()


@pytest.mark.parametrize("library", ["mpich4", "openmpi4", "openmpi5"])
def test_a_librarys_own_mpiexec_finds_the_nodes(cluster, built, library):
    job = qsub(cluster, f"{LIBRARIES[library].mpiexec} -n 4 {built('ring', library)}", "-V",
               "-lnodes=2:ppn=2",
               env={"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1})
    assert placement(cluster.output(job)) == ["n1", "n1", "n2", "n2"]


def test_the_starting_directory_and_the_variables(cluster, folder):
    Path("home").mkdir()
    Path("home/.profile").write_text("export FROM_PROFILE=yes\n")
    job = qsub(cluster, """echo $PWD $PBS_O_WORKDIR $PBS_JOBID $PBS_NP $PBS_NUM_PPN $PBS_QUEUE
        echo $FROM_PROFILE,$GIVEN,$NOT_GIVEN $(cat $PBS_NODEFILE) $(command -v qsub | wc -l)""",
               "-l", "nodes=2:ppn=2", "-v", "GIVEN", "-j", "oe", "-o", "$PBS_JOBID.log",
               env={"HOME": folder / "home", "GIVEN": 1, "NOT_GIVEN": 2})
    cluster.finish(job)
    assert Path(f"{job}.head.log").read_text().splitlines() == [
        f"{folder}/home {folder} {job}.head 4 2 main", "yes,1, n1 n1 n2 n2 1"]


def test_an_array(cluster):
    Path("logs").mkdir()
    job = qsub(cluster, "echo $PBS_JOBID $PBS_ARRAYID", "-t", "1-3", "-h", "-o", "logs/", "-N", "a")
    assert states(cluster, job) == {f"{job}[].head": "H"}
    ask(cluster, "qdel", f"{job}[1].head")
    ask(cluster, "qrls", f"{job}[]")
    cluster.muster("wait", job)
    assert states(cluster, "-t", job) == {f"{job}[{index}].head": "C" for index in [1, 2, 3]}
    assert sorted(Path("logs").iterdir()) == [Path(f"logs/a.o{job}-{index}") for index in [2, 3]]
    assert Path(f"logs/a.o{job}-3").read_text() == f"{job}[3].head 3\n"


def test_pbsdsh(cluster):
    say = "sh -c 'echo $PBS_VNODENUM $PBS_NODENUM $(hostname)'"
    job = qsub(cluster, f"pbsdsh {say} | sort; pbsdsh -n 3 -- {say}; pbsdsh -u -s {say}",
               "-l", "nodes=2:ppn=2")
    assert cluster.output(job).splitlines() == [
        "0 0 n1", "1 0 n1", "2 1 n2", "3 1 n2", "3 1 n2", "0 0 n1", "2 1 n2"]


def test_holding_altering_and_forcing(cluster):
    job = qsub(cluster, HOLD, "-a", "209901010000")
    assert states(cluster, job) == {f"{job}.head": "W"}
    ask(cluster, "qhold", job)
    assert states(cluster, job) == {f"{job}.head": "H"}
    ask(cluster, "qalter", "-N", "new name", "-l", "walltime=1:30:00", job)
    assert "    Resource_List.walltime = 01:30:00\n" in ask(cluster, "qstat", "-f", job)
    assert cluster.start("qalter", "-o", "other", job).wait().code == 2
    ask(cluster, "qrun", job)
    cluster.await_output(job, "up")
    assert states(cluster)[f"{job}.head"] == "R"
    ask(cluster, "qsig", "-s", "USR1", job)
    cluster.finish(job)
    assert "    exit_status = 266\n" in ask(cluster, "qstat", "-f", job)


def test_qselect_and_a_priority_that_is_put_back(cluster):
    job = qsub(cluster, HOLD, "-h", "-p", "-5", "-N", "x" * 15 + "é")
    qsub(cluster, HOLD, "-N", "other")
    assert ask(cluster, "qselect", "-s", "H", "-u", "root") == f"{job}.head\n"
    assert ask(cluster, "qselect", "-N", "nobody's") == ""
    assert "\ufffd" not in ask(cluster, "qstat")
    ask(cluster, "qalter", "-N", "renamed", job)
    assert cluster.job(job)["request"]["nice"] == 5
    ask(cluster, "qalter", "-p", 0, job)
    assert cluster.job(job)["request"]["nice"] == 0
    assert cluster.ask("why", f"{job}.head")["job"]["id"] == cluster.job(f"{job}.head")["id"]
    assert cluster.start("qdel", "-t", 99, job).wait().code == 153


def test_a_farm_gets_its_nodes_by_qsub(cluster):
    farm = cluster.muster("farm", "--allocate", "qsub -l nodes=1", "--range", "1-3", "echo {}")
    assert farm.check().lines == ["1", "2", "3"] and "qselect" not in farm.err


@pytest.mark.parametrize("command, code", [
    (["qstat", "999999"], 153), (["qdel", "999999.head"], 153), (["qdel"], 2), (["qstat", "-Z"], 2),
    (["qsub", "-l", "walltime=soon", "/dev/null"], 2), (["pbsnodes", "-N", "note", "n1"], 2),
])
def test_exit_codes(cluster, command, code):
    assert cluster.start(*command).wait().code == code


def test_what_nextflow_calls(cluster):
    job = qsub(cluster, "#PBS -j oe\n#PBS -P project\n#PBS -q small\n" + HOLD, "-N", "nf-a")
    cluster.await_output(job, "up")
    assert ask(cluster, "qstat", "-B", "-f").startswith("Server: head\n")
    for listing in [["-f", "-1"], ["-f", "-1", "small"], ["-f", "@head"]]:
        text = ask(cluster, "qstat", *listing).partition(f"Job Id: {job}.head\n")[2]
        assert re.search(r"job_state = (.)", text)[1] == "R"
    ask(cluster, "qdel", f"{job}.head")
    cluster.finish(job)
    assert cluster.start("qdel", job).wait().code == 170


def test_what_psij_calls(cluster):
    job = qsub(cluster, '#PBS -N="psij"\n#PBS -l select=1:ncpus=1:mem=268435456\n'
               "#PBS -l place=scatter:exclhost\n" + HOLD)
    cluster.await_output(job, "up")
    assert re.search(rf"^{job}.head +root +main +psij .* R ", ask(cluster, "qstat", "-u", "root"),
                     re.M)
    ask(cluster, "qdel", job)
    cluster.finish(job)
    found = json.loads(ask(cluster, "qstat", "-f", "-F", "json", "-x", job))["Jobs"][f"{job}.head"]
    assert (found["job_state"], found["Exit_status"]) == ("F", 265)
    assert "cancelled" in found["comment"]


def test_a_name_stays_text_in_xml(cluster):
    job = qsub(cluster, "true", "-h", "-N", "<a&b>")
    found = ElementTree.fromstring(ask(cluster, "qstat", "-f", "-x", job)).find("Job")
    assert (found.findtext("Job_Name"), found.findtext("Resource_List/nodect")) == ("<a&b>", "1")


def test_pbsnodes(cluster):
    assert "n1\n     state = free\n     np = 8\n     properties = xeon\n" in ask(
        cluster, "pbsnodes", "-a")
    ask(cluster, "pbsnodes", "-o", "-N", "fan", "n3")
    listed = ask(cluster, "pbsnodes", "-ln")
    ask(cluster, "pbsnodes", "-c", "n3")
    assert listed.split() == ["n3", "offline", "fan"]
    assert ask(cluster, "pbsnodes", "-l") == ""
