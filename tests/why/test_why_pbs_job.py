"""`muster why JOBID` on a PBS site, against stand-ins for the qstat of OpenPBS and of TORQUE."""

import random

import pytest

from tests.harness.jobs import write_program

OPENPBS = """
case "$*" in *-x*) ;; *)
  echo 'qstat: 2.head Job has finished, use -x or -H to obtain historical job information' >&2
  exit 35 ;;
esac
"""
TORQUE = "case \"$*\" in *-x*) echo '<Data></Data>'; exit ;; esac\n"


def record(folder, name, status, **more):
    """As qstat prints it, with long values wrapped."""
    path = f"head:{folder}/out put/solver"
    attributes = {"job_state": "F", "Join_Path": "n", "Error_Path": f"{path}.e",
                  "Output_Path": f"{path[:20]}\n\t{path[20:]}.o", **more}
    return f"Job Id: {name}\n    {status}\n" + "".join(
        f"    {key} = {value}\n" for key, value in attributes.items()) + "\n"


@pytest.fixture
def qstat(why):
    (why.folder / "out put").mkdir()
    why.environment["PATH"] = str(why.folder)

    def install(flavour, text):
        write_program(why.folder / "qstat", f"{flavour}printf '%s' '{text}'")
    return install


@pytest.mark.parametrize("flavour, status", [(OPENPBS, "Exit_status = 1"),
                                             (TORQUE, "exit_status = 1")])
@pytest.mark.parametrize("name", ["2.head", "2"])
def test_its_files_and_its_record_are_found(why, qstat, flavour, status, name):
    qstat(flavour, record(why.folder, "2.head", status))
    (why.folder / "out put/solver.o").write_text("the mesh has too few cells\n")
    (why.folder / "out put/solver.e").write_text("")
    verdict = why.verdict(name)
    assert verdict["cause"] == "app-exit"
    assert verdict["summary"].endswith("status 1: the mesh has too few cells")
    sources = {item["file"].rpartition("/")[2] for item in verdict["evidence"]}
    assert sources == {"solver.o", "qstat"}


@pytest.mark.parametrize("flavour, status, cause", [
    (OPENPBS, "Exit_status = -29", "time-limit"), (OPENPBS, "Exit_status = -27", "out-of-memory"),
    (TORQUE, "exit_status = -11", "time-limit"), (TORQUE, "exit_status = -10", "out-of-memory"),
    (OPENPBS, "comment = Job run on (n1:ncpus=1) and terminated by ada@head", "cancelled"),
    (OPENPBS, "Exit_status = 0", "none")])
def test_the_record_alone_explains_an_ending(why, qstat, flavour, status, cause):
    qstat(flavour, record(why.folder, "2.head", status))
    assert why.verdict("2.head")["cause"] == cause


def test_of_an_array_the_failed_subjob_is_taken(why, qstat):
    path = f"head:{why.folder}/job.o2.^array_index^"
    qstat(OPENPBS, "".join(
        record(why.folder, f"2[{index}].head", f"Exit_status = {status}", Join_Path="oe",
               Output_Path=path) for index, status in [("", 1), (1, 0), (2, 1)]))
    (why.folder / "job.o2.2").write_text("write: Disk quota exceeded\n")
    verdict = why.verdict("2[].head")
    assert verdict["cause"] == "disk-full" and verdict["notes"] == [
        "job 2[].head has several parts, and this is about 2[2].head"]


@pytest.mark.parametrize("name, log", [("2.head", "job.e2"), ("2.head", "2.head.ER"),
                                       ("2[3].head", "job.e2-3"), ("2[3]", "job.o2.3")])
def test_a_forgotten_job_is_found_by_the_name_of_its_log(why, qstat, name, log):
    qstat("echo 'qstat: Unknown Job Id' >&2; exit 153\n", "")
    assert f"no job {name} that PBS remembers" in why.complaint(name)
    (why.folder / "job.e12").write_text("write: Disk quota exceeded\n")
    (why.folder / log).write_text("=>> PBS: job killed: walltime 61 exceeded limit 60\n")
    assert why.verdict(name)["cause"] == "time-limit"


def test_a_damaged_record_gives_a_verdict_or_a_complaint(why, qstat):
    chance = random.Random(1)
    whole = record(why.folder, "2[1].head", "Exit_status = 1", Variable_List="PBS_O_WORKDIR=,a")
    for _ in range(40):
        qstat("", "".join(letter for letter in whole if chance.random() > 0.05))
        done = why.run("2[].head")
        assert done.returncode in (0, 2) and (done.stdout + done.stderr).startswith(b"muster: ")
