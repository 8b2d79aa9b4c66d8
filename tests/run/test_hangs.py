"""muster stacks, and telling a hung job from a quiet one."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.harness.libraries import DEBIANS
from tests.harness.processes import wait_until
from tests.run.launching import await_hangs, culprit, run_here, run_on, shell


def test_stacks_are_merged_with_the_odd_rank_first(hosts, built):
    job = run_on(hosts, "n[1-3]:1", built("fault", "openmpi4"), "hang", 1).await_output("pid", 3)

    def settled_groups():
        groups = json.loads(hosts.start("muster", "stacks", "--json").check().out)
        return groups if len(groups) == 2 and "wait_for_everyone" in str(groups[1]) else None
    odd, others = wait_until(settled_groups)
    assert odd["odd_one_out"] and odd["ranks"] == [{"world": 0, "rank": 1, "host": "n2"}]
    assert [rank["rank"] for rank in others["ranks"]] == [0, 2]
    text = hosts.start("muster", "stacks").check().out
    assert re.match(r"rank 1 on n2 +<-- the odd one out\n.*fault_hang.*ranks 0,2 on n\[1,3\]", text,
                    re.S)
    job.popen.terminate()
    job.wait()


def test_stacks_with_no_job_says_so(hosts):
    asked = hosts.start("muster", "stacks").wait()
    assert asked.code == 1 and "no muster run" in asked.err


def test_by_default_a_hang_only_gets_a_warning(built):
    job = run_here("-n", 3, "--warn-after", "1s", built("fault", "openmpi4"), "hang", 1)
    job.await_output("the job may have hung").popen.terminate()
    job.wait()
    assert culprit()[0] == "cancelled"


def outlive(job, silences):
    """Lets `job` end once a job with the same limit has been found hung so many times."""
    await_hangs(silences)
    Path("end").touch()
    job.check()


@pytest.mark.parametrize("library", DEBIANS)
def test_a_quiet_job_that_keeps_returning_from_mpi_is_not_killed(built, library):
    job = run_here("-n", 2, "--hang-after", "1s", built("quiet_work", library), "end")
    outlive(job.await_output("working", 2), silences=3)


def test_a_quiet_job_in_which_one_rank_computes_is_not_killed():
    script = "[ $MUSTER_RANK = 1 ] && exec cat gate; until [ -e end ]; do :; done; : >gate"
    run_here("-n", 1, "mkfifo", "gate").check()
    outlive(run_here("-n", 2, "--hang-after", "1s", *shell(script)), silences=3)


def test_a_rank_that_writes_slowly_with_hardly_any_cpu_is_not_killed():
    script = ("import os, time\n"
              "null, block = os.open('/dev/null', os.O_WRONLY), bytes(200_000)\n"
              "while not os.path.exists('end'): os.write(null, block), time.sleep(0.3)")
    outlive(run_here("-n", 1, "--hang-after", "1s", sys.executable, "-c", script), silences=2)


def test_a_rank_whose_idle_helper_inherits_torchs_variables_is_not_taken_for_a_launcher():
    script = "RANK=0 LOCAL_RANK=0 WORLD_SIZE=1 sleep 1000 & until [ -e end ]; do :; done; kill $!"
    outlive(run_here("-n", 1, "--hang-after", "1s", *shell(script)), silences=2)
