"""What needs no real Apptainer. tests/containers has the rest."""

import os
from pathlib import Path

from tests.harness.jobs import report, write_program
from tests.harness.processes import Process
from tests.run.launching import run_here, run_on


def test_a_host_without_apptainer_is_named(bin_folder):
    job = Process([bin_folder / "muster", "run", "--container", "a.sif", "true"],
                  {"PATH": "/nowhere"}).wait()
    assert job.code == 127 and "neither apptainer nor singularity is on the PATH" in job.err


def test_the_hosts_without_the_image_are_named(hosts, folder):
    write_program("apptainer", "exit 1")
    job = run_on(hosts, "n[1-2]", "--container", "a.sif", "true",
                 env={"PATH": f"{folder}:{os.environ['PATH']}"})
    assert job.wait().code == 127
    assert report()["summary"].startswith(f"the image {folder}/a.sif does not exist, on n[1-2]")


def test_a_call_of_apptainer_is_amended_under_any_wrapper(folder):
    Path("stand_in.c").write_text('#include <stdio.h>\n#include <stdlib.h>\n'
                                  'int main() { puts(getenv("APPTAINERENV_PMI_RANK")); }')
    Process(["gcc", "stand_in.c", "-o", "apptainer"]).check()
    write_program("wrapper", "./apptainer exec --cleanenv a.sif solver")
    assert run_here("-n", 2, "./wrapper").check().lines == ["0", "1"]


def test_a_program_may_define_its_own_invocation_name():
    Path("own.c").write_text("char* program_invocation_name;\nint main() { return 0; }")
    Process(["gcc", "own.c", "-o", "own"]).check()
    assert run_here("-n", 1, "./own").wait().code == 0


def test_a_bad_mount_is_refused():
    job = run_here("--container", "a.sif", "--container-mounts", "/a:b", "true").wait()
    assert job.code == 2 and "'/a:b' is not a mount" in job.err
