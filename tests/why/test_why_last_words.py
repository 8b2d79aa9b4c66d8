"""Logs of real programs that tests/applications/record.py made, and made-up ones of hard shapes."""

import csv
from pathlib import Path

import pytest

from tests.applications.cases import squeezed

HERE = Path(__file__).parent
TIME_LIMIT = b"slurmstepd: error: *** JOB 9 ON n1 CANCELLED AT 10:00 DUE TO TIME LIMIT ***\n"

# Only the exit status shows that these failed, and the log lacks it.
SILENT = {"espresso-not-converged.log", "iqtree-finished-before.log"}


def labelled(folder):
    with open(HERE / folder / "expected.tsv", newline="") as table:
        rows = csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [{**row, "path": HERE / folder / row["file"]} for row in rows]


def each(rows):
    return pytest.mark.parametrize("row", rows, ids=[row["file"] for row in rows])


def quoted(verdict):
    return squeezed(" ".join([verdict["summary"], *(item["text"] for item in verdict["evidence"])]))


@each(labelled("last-words"))
def test_the_headline_has_the_words_and_the_culprit(why, row):
    verdict = why.verdict(row["path"])
    found = {key: "-" if verdict[key] is None else str(verdict[key])
             for key in ("cause", "rank", "host")}
    assert found == {key: row[key] for key in found}
    assert row["keyline"] == "-" or row["keyline"] in verdict["summary"]
    assert "sanitize" not in verdict["advice"] and verdict["blame"] != "machine"


@each([row for row in labelled("applications") if row["keyline"] != "-"])
def test_a_mistake_is_quoted(why, row):
    log = row["path"].read_bytes()
    if row["file"] in SILENT:
        log += b"JobId=9 JobState=FAILED ExitCode=2:0\n"
    verdict = why.verdict("-", stdin=log)
    # A log seldom shows whether a program exited, aborted or threw.
    assert verdict["cause"].partition("-")[0] == row["cause"].partition("-")[0]
    assert squeezed(row["keyline"]) in quoted(verdict)
    assert why.run("-", stdin=log).stdout.count(b"\n") <= 30


@each([row for folder in ("applications", "last-words", "logs") for row in labelled(folder)
       if row["cause"] == "none"])
def test_no_rule_finds_a_failure_in_a_run_that_succeeded(why, row):
    assert why.verdict(row["path"])["cause"] == "none"
    # A line that shows success outweighs some rules, and would hide them. Nothing outweighs a crash
    # or a fault that comes before a time limit.
    assert why.verdict("-", stdin=row["path"].read_bytes() + TIME_LIMIT)["cause"] == "time-limit"
