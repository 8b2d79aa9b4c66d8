"""The site's command that accepts, changes or refuses each request."""

import json
import sys

import pytest

from tests.harness.processes import wait_until

FILTER = '''
import json, pathlib, sys, time
request = json.load(sys.stdin)
job = request["job"]
here = pathlib.Path(__file__).parent
(here / "asked.json").write_text(json.dumps(request))
if job["comment"] == "gated":
    (here / "filtering").touch()
    while not (here / "go").exists():
        time.sleep(0.02)
if job["name"] == "crash":
    sys.exit("no such table")
if job["name"].startswith("print "):
    print(job["name"][6:])
elif (job["tasks"] or 1) > 2:
    print(json.dumps({"refuse": "at most 2 tasks, please"}))
elif (job["time_limit_s"] or 0) > 3600:
    print(json.dumps({"change": {"time_limit_s": 3600}, "message": "cut to an hour"}))
'''


@pytest.fixture
def filtered(make_cluster, folder):
    def make(limit="30s"):
        (folder / "filter.py").write_text(FILTER)
        return make_cluster(1, submit_filter=json.dumps([sys.executable, f"{folder}/filter.py"]),
                            submit_filter_limit=f'"{limit}"')
    return make


def test_a_test_of_a_submission_gets_the_filters_answer(filtered, bin_folder, folder):
    cluster = filtered()
    test = [bin_folder / "shims/sbatch", "--test-only", "--wrap", "echo tried"]
    refused = cluster.start(*test, "-n", 3).wait()
    assert refused.code == 1 and "at most 2 tasks, please" in refused.err
    cluster.add_settings('[[queue]]\nname = "hour"\nmax_time = "1h"\n')
    said = cluster.start(*test, "-p", "hour", "-t", "5:00:00").check().err
    assert "cut to an hour" in said and "to start at" in said
    asked = json.loads((folder / "asked.json").read_text())
    assert asked["test_only"] and "echo tried" in asked["script"] and cluster.ask("jobs") == []


def test_it_accepts_changes_or_refuses_submissions_and_changes(filtered, users, folder):
    cluster, user = filtered(), users[0]
    assert cluster.output(cluster.submit("echo ran", user=user)) == "ran\n"
    asked = json.loads((folder / "asked.json").read_text())
    assert (asked["action"], asked["user"]) == ("submit", user) and "echo ran" in asked["script"]
    refused = cluster.muster("submit", "-n", 3, "--wrap", "true", user=user)
    assert refused.code == 1 and "at most 2 tasks, please" in refused.err
    cut = cluster.muster("submit", "--time", "5h", "--wrap", "true", user=user).check()
    assert "cut to an hour" in cut.err

    job = cluster.submit("true", "--hold", "--time", "1m", user=user)
    refused = cluster.muster("change", job, "-n", 3, user=user)
    assert refused.code == 1 and "at most 2 tasks, please" in refused.err
    cluster.muster("change", job, "--time", "5h", user=user).check()
    assert cluster.job(job)["request"]["time_limit_s"] == 3600
    cluster.muster("change", job, "--time", "+1h", user=user).check()
    assert cluster.job(job)["request"]["time_limit_s"] == 3600
    cluster.muster("change", job, "-n", 3).check()
    assert cluster.job(job)["request"]["tasks"] == 3
    assert [one["request"]["time_limit_s"] for one in cluster.ask("jobs", "--all")] == [
        None, 3600, 3600]


def test_the_controller_works_on_and_notices_a_change_meanwhile(filtered, users, folder):
    cluster, user = filtered(), users[0]
    job = cluster.submit("true", "--hold", user=user)
    slow = cluster.start("muster", "change", job, "--comment", "gated", user=user)
    wait_until((folder / "filtering").exists)
    cluster.muster("change", job, "-n", 2, user=user).check()
    (folder / "go").touch()
    assert slow.wait().code == 1 and "the job changed while" in slow.err
    assert cluster.job(job)["request"]["comment"] is None


def test_one_that_fails_refuses_the_job_and_raises_one_alert(filtered):
    cluster = filtered()
    for name in ("crash", "print yes", 'print {"refuse": true}', 'print {"change": {"uid": 0}}',
                 'print {"change": {"nodes": -1}}'):
        refused = cluster.muster("submit", "-J", name, "--wrap", "true")
        assert refused.code == 1 and "submit filter has failed" in refused.err, name
    (alert,) = [entry for entry in cluster.ask("events") if entry["topic"] == "filter"]
    assert alert["level"] == "alert" and "no such table" in alert["text"]
    assert cluster.ask("jobs", "--all") == []


def test_one_that_hangs_is_given_up(filtered):
    cluster = filtered("1s")
    refused = cluster.muster("submit", "--comment", "gated", "--wrap", "true")
    assert refused.code == 1 and "submit filter has failed" in refused.err
    assert "no answer in 1s" in cluster.events("filter")[0]


def test_the_longest_limit_and_a_range_of_nodes_do_not_get_round_it(filtered, users, bin_folder):
    cluster = filtered()
    job = cluster.submit("true", "--hold", "--time", "0", user=users[0])
    assert cluster.job(job)["request"]["time_limit_s"] == 3600
    ranged = cluster.start(bin_folder / "shims/sbatch", "--parsable", "-H", "-N", "1-2", "--wrap",
                           "true", "-J", 'print {"change": {"nodes": 1}}').check()
    assert cluster.job(int(ranged.out))["request"]["most_nodes"] is None
