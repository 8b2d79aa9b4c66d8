"""The lists of the Queue and Cluster pages, and cancelling arrays."""

from selenium.webdriver.common.keys import Keys

from tests.harness.jobs import GATED
from tests.harness.processes import wait_until


def states_of(cluster, array):
    return [job["state"] for job in cluster.ask("jobs", array)]


def confirm(browser, question):
    browser.find("dialog", question)
    browser.type(Keys.TAB, Keys.ENTER)


def start_array(cluster, user):
    """Two of its elements run, and three wait."""
    array = cluster.submit(GATED, "-a", "1-5%2", "-J", "sweep", user=user)
    for index in (1, 2):
        cluster.await_output(f"{array}_{index}", "began")
    return array


def test_drain_reasons_that_differ_in_a_number_stay_apart(cluster, browser, bin_folder):
    reasons = {"n1": "replace DIMM 3", "n2": "replace DIMM 7", "n3": "replace DIMM 3"}
    try:
        for node, reason in reasons.items():
            cluster.muster("drain", node, "--reason", reason).check()
        browser.find(".attention li", "n[1,3]")
        assert [row.text.split("\n") for row in browser.all(".attention li")] == [
            ["n[1,3]", "drained", "Replace DIMM 3"], ["n2", "drained", "Replace DIMM 7"]]
        listed = cluster.start(bin_folder / "shims/sinfo", "-R", "-h", "-o", "%N %E").check()
        assert listed.lines == ["n2 replace DIMM 7", "n[1,3] replace DIMM 3"]
    finally:
        cluster.muster("resume", *reasons).check()


def test_nodes_that_share_a_row_keep_their_own_readings(browser):
    def node(name, message):
        return {"name": name, "state": "idle",
                "checks": [{"name": "space /tmp", "status": "warning", "message": message}]}
    nodes = [node(f"n{i}", f"{90 + i // 2}% full") for i in range(8)]
    text = browser.driver.execute_async_script("""
        const [nodes, done] = arguments;
        Promise.all([import('./views/attention.js'), import('./dom.js')]).then(([card, dom]) => {
            const root = document.createElement('div');
            dom.render(root, card.attentionCard({get: () => ''}, nodes, () => {}));
            done([...root.querySelectorAll('button, p')].map((one) => one.textContent));
        })""", nodes)
    assert text == ["n[0-7]", "n[0-1]: 90% full", "n[2-3]: 91% full", "n[4-5]: 92% full",
                    "And the like on 2 other nodes"]


def test_a_large_array_pushes_no_failed_job_off_the_queue(cluster, browser, users, folder):
    early = cluster.submit(f"{GATED}; exit 3", "-J", "early", user=users[0])
    quick = cluster.submit("exit 4", "-J", "quick", user=users[0])
    cluster.finish(quick)
    array = cluster.submit("true", "--hold", "-a", "1-400", "-J", "flood", user=users[1])
    (folder / "go").touch()
    cluster.finish(early)
    cluster.muster("cancel", array).check()

    browser.go("jobs")
    assert "cancelled" in browser.find("tr", f"{array} ×400").text
    titles = [link.get_attribute("title") for link in browser.all(".job-link")]
    assert titles[:3] == ["flood", "early", "quick"]
    browser.find(".choice button", "Mine").click()
    wait_until(lambda: not browser.all(".job-link[title=flood]"))
    browser.find("input[type=search]").click()
    for key in "failed early":
        browser.type(key)
    wait_until(lambda: not browser.all(".job-link[title=quick]"))
    assert "failed" in browser.find("tr", "early").text


def test_the_failed_elements_of_an_array_have_a_row_of_their_own(cluster, web, token_of, users):
    array = cluster.submit("test $MUSTER_ARRAY_INDEX != 2", "-a", "1-4", user=users[2])
    cluster.muster("wait", array)
    rows = web.get("/api/ended?mine=1", token_of(users[2]))["jobs"]
    assert {row["user"] for row in rows} == {users[2]}
    rows = {row["state"]: row for row in rows if row["array_id"] == array}
    assert {state: row["count"] for state, row in rows.items()} == {"completed": 3, "failed": 1}
    assert rows["failed"]["array_index"] == 2


def test_an_arrays_page_cancels_what_waits_and_then_the_rest(cluster, browser, users):
    array = start_array(cluster, users[0])
    browser.go(f"jobs/{array}")
    browser.find("button", "Cancel what waits").click()
    confirm(browser, "3 waiting elements")
    browser.find("#toast", "Cancelled 3 elements")
    assert states_of(cluster, array) == ["running"] * 2 + ["cancelled"] * 3

    browser.find(".facts", "Failed or cancelled\n3")
    browser.find(".heading button", "Cancel array").click()
    confirm(browser, f"Cancel all of array {array}?")
    browser.find(".facts", "Failed or cancelled\n5")
    assert browser.all("main .danger, .array-actions") == []


def test_the_queue_cancels_what_waits_and_an_elements_page_only_that(cluster, browser, users):
    array = start_array(cluster, users[0])
    browser.go("jobs")
    browser.find(f"[aria-label='Cancel what waits of array {array}']").click()
    confirm(browser, "3 waiting elements")
    browser.find("#toast", "Cancelled 3 elements")

    browser.go(f"jobs/{array}_2")
    browser.find(".heading button", "Cancel job").click()
    confirm(browser, f"Cancel job {array}_2?")
    browser.find(".verdict", "cancelled by its owner")
    cluster.finish(f"{array}_2")
    assert states_of(cluster, array) == ["running"] + ["cancelled"] * 4
