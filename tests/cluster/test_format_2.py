"""What release 0.2 stored, on its controller and on a node, must open whole in every later one.
The fixture may never be changed."""

import json
import shutil

from tests.harness.cluster import Shared
from tests.harness.database import FORMAT_2, as_far_as, make_queue


def test_its_history_reads_the_same_and_its_jobs_go_on(make_hosts, folder):
    cluster = Shared(make_hosts(2), folder)
    cluster.append((FORMAT_2 / "policy.toml").read_text())
    make_queue(FORMAT_2, cluster.folder / "state/head")
    shutil.copytree(FORMAT_2 / "n1", cluster.folder / "state/n1")
    try:
        cluster.revive("head")
        for question, answer in json.loads((FORMAT_2 / "answers.json").read_text()).items():
            assert as_far_as(answer, cluster.ask(*question.split())) == answer, question
        assert "ERROR: no mesh" in cluster.history(2)
        assert "a new disk" in cluster.nodes()["n2"]["reason"]

        cluster.revive("n1")
        ended_unreported = cluster.finish(12)
        assert (ended_unreported["exit_code"], ended_unreported["restarts"]) == (5, 0)
        cluster.muster("release", 8).check()
        assert cluster.finish(8)["exit_code"] == 42  # From its environment.
        assert cluster.submit("true") == 13
    finally:
        cluster.__exit__()
