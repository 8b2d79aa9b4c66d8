"""The verdict that is stored when a job ends."""

from pathlib import Path

import pytest

from tests.harness.jobs import write_program
from tests.harness.processes import wait_until

WORDS = "the grid has no cells"
FAILS = f"sh -c 'echo ERROR: {WORDS}; exit 3'"


def why(cluster, script, *options):
    job = cluster.finish(cluster.submit(script, *options))
    verdict = cluster.ask("why", job["id"])
    assert (job["reason"] or "") in verdict["summary"] and job["cause"] == verdict["cause"]
    return verdict


@pytest.mark.parametrize("script", [
    FAILS, f"{FAILS} >solver.log", f"muster run {FAILS}", f"srun {FAILS} >/dev/null 2>&1"])
def test_the_words_are_in_the_listing_wherever_they_were_sent(personal, script):
    assert why(personal, script)["summary"].endswith(f"exited with status 3: ERROR: {WORDS}")
    assert WORDS in personal.muster("jobs", "--all").out


def test_it_says_all_that_the_launcher_did_after_its_file_is_overwritten(personal, built):
    job = personal.submit(f"muster run -n 2 {built('fault')} segv 1", "-n", 2, "-o", "out")
    personal.finish(job)
    printed = Path("out").read_text()
    personal.finish(personal.submit(FAILS, "-o", "out"))
    verdict = personal.ask("why", job)
    assert (verdict["cause"], verdict["rank"]) == ("app-crash", 1)
    assert verdict["stack"] and all(frame in printed for frame in verdict["stack"])
    assert verdict["advice"] in printed and WORDS not in str(verdict)


@pytest.mark.parametrize("launcher", ["", "muster run"])
def test_a_kill_from_outside_is_not_the_programs_fault(personal, launcher):
    verdict = why(personal, f"{launcher} sh -c 'kill -KILL $$'")
    assert (verdict["cause"], verdict["blame"]) == ("unknown", "unknown")
    assert "killed by SIGKILL" in verdict["summary"]


def test_a_python_exception_is_kept(personal):
    verdict = why(personal, "muster run /usr/bin/python3 -c '{}[\"dt\"]'")
    assert verdict["summary"].endswith("KeyError: 'dt'")


@pytest.mark.parametrize("launcher", ["srun", "muster run"])
def test_the_first_step_to_fail_gives_the_cause(personal, launcher):
    steps = ["true", FAILS, "sh -c 'kill -SEGV $$'"]
    verdict = why(personal, "; ".join(f"{launcher} {step}" for step in steps))
    assert verdict["cause"] == "app-exit" and "step 1 failed" in verdict["summary"]
    assert "; later, step 2 failed: " in verdict["summary"] and "SIGSEGV" in verdict["summary"]


@pytest.mark.parametrize("then, told", [
    ("kill -KILL $$", "killed by SIGKILL"), ("/usr/bin/python3 -c '{}[7]'", "KeyError: 7"),
    (f"srun {FAILS} >/dev/null 2>&1", WORDS)])
def test_a_step_that_the_script_lets_fail_does_not_hide_the_end(personal, then, told):
    first, later = why(personal, f"srun false; {then}")["summary"].split("; later, ")
    assert first.endswith("exited with status 1") and told in later


def test_a_neighbours_words_are_not_taken(personal):
    script = f"[ $MUSTER_ARRAY_INDEX = 1 ] && {FAILS}; touch said; exit 2"
    array = personal.submit(script, "--array", "1-2%1", "-o", "all.out")
    assert personal.finish(f"{array}_2")["reason"] == "its script exited with status 2"
    assert "%a" in personal.ask("why", f"{array}_2")["advice"]


def test_a_command_that_crashed_before_the_first_step_gives_the_cause(personal):
    verdict = why(personal, f"/usr/bin/python3 -c 'import no_mesher'; srun {FAILS}")
    assert "no_mesher" in verdict["summary"] and WORDS in verdict["summary"].split("later")[1]


def test_a_step_that_the_script_ends_itself_has_not_failed(personal):
    script = ("srun sh -c 'touch up; sleep 1000' & "
              "until [ -e up ]; do sleep 0.05; done; kill $!; wait")
    assert why(personal, script)["cause"] == "none"


def test_what_an_earlier_job_left_in_the_file_is_not_read(personal):
    Path("out").write_text("write: No space left on device\n")
    verdict = why(personal, FAILS, "-o", "out", "--append")
    assert verdict["cause"] == "app-exit" and verdict["evidence"][0]["line"] == 2


def test_an_error_before_a_time_limit_is_told(personal):
    verdict = why(personal, f"echo ERROR: {WORDS}; sleep 1000", "--time", "1s")
    assert verdict["cause"] == "time-limit" and WORDS in verdict["summary"]
    assert "more time will not help" in verdict["advice"]


def test_why_finds_the_error_that_a_completed_script_has_hidden(personal):
    hidden = personal.finish(personal.submit("python3 -c '{}[\"dt\"]' 2>&1 | tee log"))
    assert hidden["state"] == "completed"
    line = personal.history(hidden["id"]).splitlines()[0]
    assert "completed, though its output shows" in line and "KeyError: 'dt'" in line
    sound = personal.finish(personal.submit("echo 'L2 error: 1e-9'; echo done"))
    assert personal.history(sound["id"]).splitlines()[0].endswith("completed")


def test_why_reads_only_the_end_of_a_completed_jobs_huge_output(personal):
    job = personal.finish(personal.submit(
        "truncate -s 1T out; echo >>out; python3 -c '{}[\"dt\"]' 2>&1 | cat >>out", "-o", "out"))
    assert "KeyError: 'dt'" in personal.history(job["id"]).splitlines()[0]


def test_a_job_that_completes_after_a_failed_step_says_so_only_to_its_owner(make_cluster, folder,
                                                                            users):
    write_program("sendmail", f"cat >{folder}/draft && mv {folder}/draft {folder}/mail")
    cluster = make_cluster(1, sendmail=f'["{folder}/sendmail"]')
    job = cluster.finish(cluster.submit(f"srun {FAILS}; true", "--mail-on", "end", "--mail-to",
                                        "ada@example.org"))
    assert (job["state"], job["exit_code"]) == ("completed", 0)
    told = f"completed, though step 0 failed: rank 0 on n1 exited with status 3: ERROR: {WORDS}"
    assert job["reason"] == told
    assert cluster.history(job["id"]).startswith(f"muster: job {job['id']} {told} [app-exit")
    assert told in wait_until(lambda: Path("mail").exists() and Path("mail").read_text())

    cluster.kill("head")
    cluster.revive("head")
    assert wait_until(lambda: WORDS in cluster.history(job["id"]))
    for command in ["why", "jobs"]:
        seen = cluster.muster(command, "--json", job["id"], user=users[0]).check().out
        assert "completed" in seen and "exited with status 3" not in seen


def test_another_user_is_told_nothing_from_a_log_that_they_could_read(make_cluster, users):
    cluster = make_cluster(1)
    job = cluster.finish(cluster.submit("cat reason; exit 3", "-o", "out"))["id"]
    Path("out").chmod(0o644)
    verdict = cluster.ask("why", job, user=users[0])
    assert verdict["summary"] == f"job {job} failed: its script exited with status 3"
    assert "No such file" in cluster.ask("why", job)["summary"]


def test_a_sites_rules_apply_to_the_stored_verdict(make_cluster):
    cluster = make_cluster(1)
    (cluster.folder / "rules.toml").write_text(
        "[empty]\nrole = 'fault'\ncause = 'filesystem'\nsays = 'the grid is empty'\n"
        f"advice = 'stage it in first'\nmatch = '{WORDS}'\nexamples = '{WORDS}'\n")
    for script in [FAILS, f"srun {FAILS}"]:
        verdict = why(cluster, script)
        assert (verdict["cause"], verdict["advice"]) == ("filesystem", "stage it in first")
