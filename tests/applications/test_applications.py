"""Real programs, as batch jobs. The verdict on a mistake must hold the program's own words.

`-k development`, `-k held-out` or `-k PROGRAM` chooses among them.
"""

import pytest

from tests.applications.cases import ONE_THREAD, SCRIPT, all_cases
from tests.harness.cluster import Personal


def parameters(cases):
    return [pytest.param(case, id=f"{case.half}-{case}", marks=[
        pytest.mark.xfail(reason=case.known_miss, strict=True, raises=AssertionError)
    ] if case.known_miss else []) for case in cases]


@pytest.fixture
def personal(folder):
    with Personal(folder) as cluster:
        yield cluster


def run(personal, case, folder):
    """Gives the record of the job, once it has ended."""
    case.lay_out(folder)
    variables = {**ONE_THREAD, "LAUNCH": "muster run", "PWD": folder, "HOME": folder.parent}
    job = personal.ask("submit", "--local", "--tasks", 2, SCRIPT, env=variables, cwd=folder)["id"]
    return personal.finish(job)


@pytest.mark.parametrize("case", parameters(case for case in all_cases() if case.words))
def test_a_mistake_is_told_in_the_programs_words(personal, folder, case):
    job = run(personal, case, folder / "run")
    if job["state"] != "failed":
        pytest.fail(f"the mistake did not make the job fail: {job}")
    if not case.is_explained_under(folder / "run"):
        pytest.fail(f"the program did not write {case.words!r} anywhere")
    summary = personal.ask("why", job["id"])["summary"]
    assert case.is_explained_by(summary), f"{case.words!r} is not in the summary: {summary}"
    assert case.is_explained_by(job["reason"]), f"{case.words!r} is not in: {job['reason']}"


@pytest.mark.parametrize("case", parameters(case for case in all_cases() if not case.words))
def test_a_good_run_is_not_blamed(personal, folder, case):
    job = run(personal, case, folder / "run")
    assert job["state"] == "completed", personal.muster("logs", job["id"]).out
    assert personal.ask("why", job["id"])["cause"] == "none"
    files = [job["stdout"], *case.redirected(folder / "run")]
    verdict = personal.ask("why", *files)
    assert verdict["cause"] == "none", verdict["summary"]
