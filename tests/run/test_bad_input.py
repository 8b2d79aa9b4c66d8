"""Each mistake gets one clear message, before anything starts."""

from pathlib import Path

import pytest

from tests.harness.jobs import write_script
from tests.harness.processes import Process
from tests.run.launching import culprit, run_here, run_on

TOUCH = ["touch", "started"]


def refusal(job, code):
    assert job.wait().code == code, job
    assert job.out == "" and job.err.count("muster:") == 1 and not Path("started").exists()
    return job.err


@pytest.mark.parametrize("arguments, message", [
    ([], "no program was named"),
    (["-n", "0", *TOUCH], "-n"),
    (["--spare", "1", *TOUCH], "--spares"),
    (["-hostfile", "hosts", *TOUCH], "did you mean --hostfile?"),
    (["-host", "a", *TOUCH], "did you mean --hosts?"),
    (["-np", "2", *TOUCH], "did you mean --ranks?"),
    (["--lost-after", "soon", *TOUCH], "soon"),
    (["--hosts", "n[3-1]", *TOUCH], "3-1"),
    (["--hosts", "-oProxyCommand=x", *TOUCH], "-oProxyCommand"),
    (["--hostfile", "absent", *TOUCH], "absent"),
    (["--hosts", "a,b", "--spares", "2", *TOUCH], "leaves none"),
    (["--hosts", "a:2,b:2", "-n", "5", *TOUCH], "no room for 5 ranks"),
    (["--report", "no/such/folder", *TOUCH], "no/such/folder"),
])
def test_bad_usage(arguments, message):
    assert message in refusal(Process(["muster", "run", *arguments]), 2)


def test_a_malformed_host_file_is_refused_with_its_line():
    Path("hosts").write_text("n1:2\n\nn2 slots=many\n")
    assert "hosts:3" in refusal(run_here("--hostfile", "hosts", *TOUCH), 2)


def test_pasted_dashes_work():
    assert run_here("\N{EN DASH}n", 2, "\N{EM DASH}label", "echo").check().lines == ["[0] ", "[1] "]


def test_an_unknown_host(hosts):
    ssh = write_script("ssh", f"""#!/bin/sh
        [ "$1" = n7 ] || exec {hosts.ssh} "$@"
        echo "ssh: Could not resolve hostname $1: Name or service not known" >&2; exit 255""")
    job = run_on(hosts, "n1:1,n7:1,n2:1", "--rsh", ssh, "-n", 2, *TOUCH)
    assert "there is no host named n7" in refusal(job, 2)


def test_more_ranks_than_the_hosts_turn_out_to_have_cores(hosts):
    assert "no room for 9999 ranks" in refusal(run_on(hosts, "n1,n2", "-n", 9999, *TOUCH), 2)
    assert culprit()[0] == "too-few-slots"


@pytest.mark.parametrize("mode", [0o644, 0o755])
def test_a_python_script_is_not_given_to_the_shell(mode):
    Path("train.py").write_text("import torch\n")
    Path("train.py").chmod(mode)
    assert "put python in front" in run_here("--torch", "-n", 1, "train.py").wait().err


@pytest.mark.parametrize("text, mode, message", [
    (None, 0, "./prog does not exist"),
    ("#!/bin/sh\n", 0o644, "chmod +x"),
    ("#!/bin/sh\r\necho\r\n", 0o755, "Windows line ends"),
    ("#!/usr/bin/env python9\n", 0o755, "the interpreter python9"),
])
def test_a_program_that_cannot_run(text, mode, message):
    if text:
        write_script("prog", text).chmod(mode)
    assert message in refusal(run_here("-n", 2, "./prog"), 127)
    assert culprit()[0] == "missing-program"
