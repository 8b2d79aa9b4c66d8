"""Logs of faults that record_logs.py injected under real launchers."""
import csv
import re
from pathlib import Path

import pytest

LOGS = Path(__file__).parent / "logs"
with open(LOGS / "expected.tsv", newline="") as table:
    TRUTH = {row["file"]: row for row in csv.DictReader(table, delimiter="\t")}

# In these the launcher lost the news of the fault, and printed only fallout or nothing at all.
SILENT = {"intel-exit.log", "mpich4-bad-rank.log", "mpich4-exit.log", "mpich5-exit.log"}

# Here the launcher reports only the innocent rank that it killed.
MISLEADING = {"intel-exit.log"}

# These launchers report both the rank and the host of such a death.
FULLY_REPORTED = re.compile(r"(slurm|intel|openmpi.)-(segv|illegal|assert)|slurm-exit|openmpi.-kill"
                            r"|openmpi5-(abort|disk|malloc|files)|openmpi4-no-finalize"
                            r"|torchrun")


def place(verdict):
    return {key: "-" if verdict[key] is None else str(verdict[key]) for key in ("rank", "host")}


@pytest.mark.parametrize("name", TRUTH)
def test_the_verdict_is_the_fault_that_was_injected(why, name):
    truth, verdict = TRUTH[name], why.verdict(LOGS / name)
    assert verdict["cause"] == ("unknown" if name in SILENT else truth["cause"])
    assert verdict["advice"]
    lines = (LOGS / name).read_text().replace("\0", "").split("\n")
    for item in verdict["evidence"]:
        assert lines[item["line"] - 1].strip()[:100] == item["text"][:100]
    for key, named in place(verdict).items():
        if FULLY_REPORTED.match(name):
            assert named == truth[key]
        elif name not in MISLEADING:
            assert named in ("-", truth[key])


@pytest.mark.parametrize("name", ["exception", "labelled", "recorded"])
def test_the_words_are_the_workers_and_not_torchruns(why, name):
    summary = why.verdict(LOGS / f"torchrun-{name}.log")["summary"]
    assert summary.endswith("did not catch an exception: ValueError: batch 5 has no labels")


@pytest.mark.parametrize("name", ["exception", "recorded", "segv"])
def test_the_worker_is_found_if_the_output_of_its_victims_node_comes_first(why, name):
    lines = (LOGS / f"torchrun-{name}.log").read_text().splitlines(keepends=True)
    first_end = next(at for at, line in enumerate(lines) if line.startswith("srun: error: n2"))
    second_end = next(at for at, line in enumerate(lines) if line.startswith("srun: error: n1"))
    victims = [line for line in lines if line.startswith(("[rank0]: ", "[rank1]: "))]
    banner = [line for line in lines[first_end + 1:second_end + 1] if line not in victims]
    rest = [line for line in lines[:first_end + 1] if line not in victims]
    log = "".join(victims + banner + rest)
    assert place(why.verdict("-", stdin=log.encode())) == place(TRUTH[f"torchrun-{name}.log"])


def test_a_later_step_is_explained(why):
    notes = why.verdict(LOGS / "slurm-cancel.log")["notes"]
    assert any(re.search(r"the step is (\d+)\.1 and not \1\.0", note) for note in notes)


def test_a_cascade_is_folded_and_no_host_is_singled_out(why):
    hosts = [f"rack1-{3 * i:03d}-{i % 7:02d}" for i in range(1, 41)]
    log = "".join(f"[proxy:0:1@{host}.example.org] HYDU_sock_connect (sock.c:151): connect error "
                  "(Connection timed out)\n" for host in hosts)
    verdict = why.verdict("-", stdin=log.encode())
    assert (verdict["cause"], verdict["host"], verdict["hosts"]) == ("launch-connect", None, hosts)
    assert verdict["summary"].startswith("40 proxies on rack1-[003-120]-... could not connect")
    assert "--spares" in verdict["advice"]
