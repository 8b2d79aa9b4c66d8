"""The usage page, with nested groups and budgets."""

import pytest

from tests.harness.jobs import GATED

GROUPS = """
[[group]]
name = "science"
[[group]]
name = "chem"
parent = "science"
[[group]]
name = "arts"
[[budget]]
group = "science"
hours = 100
"""


@pytest.fixture
def with_groups(cluster):
    plain = cluster.config.read_text()
    cluster.add_settings(GROUPS)
    yield
    cluster.config.write_text(plain)
    cluster.muster("cluster", "reload").check()


def test_a_group_is_found_in_its_tree_with_the_budget_above(cluster, browser, users, with_groups):
    job = cluster.submit(GATED, "-A", "chem", "-n", 4, "--time", "10h", user=users[0])
    cluster.await_output(job, "began")
    browser.go("usage?find=chem")
    assert "60 of 100 left" in browser.find(".budgets li", "science").text
    names = browser.all(".shares .name")
    assert [name.text for name in names] == ["science", "chem", users[0]]
    indents = [float(name.value_of_css_property("padding-left")[:-2]) for name in names]
    assert indents[0] < indents[1] < indents[2]
    browser.go("usage?find=arts")
    browser.find(".shares", "arts")
    assert browser.all(".budgets") == []
