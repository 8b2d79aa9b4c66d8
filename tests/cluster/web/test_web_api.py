"""Signing in, who may see and do what, the JSON, and the metrics."""

import pwd
import re
import socket
import subprocess
from pathlib import Path

import pytest

from tests.harness.jobs import GATED
from tests.harness.processes import ROOT, wait_until
from tests.harness.web import Web


def documented_routes():
    manual = (ROOT / "docs/web.md").read_text().replace("/ID", "/1")
    return re.findall(r"(?m)^\| `(GET|POST|DELETE) (/api/\S+)`", manual)


def test_without_a_sign_in_every_path_answers_401(web, link_of, users):
    routes = documented_routes()
    assert len(routes) == 17
    unredeemed = link_of(users[0]).rpartition("/")[2]
    for method, path in [*routes, ("GET", "/api/nothing")]:
        for token in (None, "", "0" * 40, unredeemed):
            assert web.send(method, path, token).status == 401, (method, path, token)
    assert web.send("GET", "/").status == 200


def test_a_link_works_once_and_not_for_long(web, link_of, users):
    link = link_of(users[0])
    session = web.redeem(link).json
    assert (session["user"], session["admin"]) == (users[0], False)
    assert web.redeem(link).status == 401
    assert "expired" in web.redeem(link_of(users[0], "--valid", "1ms")).json["error"]

    assert web.get("/api/session", session["token"])["user"] == users[0]
    assert web.send("DELETE", "/api/session", session["token"]).status == 200
    assert web.send("GET", "/api/jobs", session["token"]).status == 401


def test_a_sign_in_outlasts_the_controller_until_it_is_revoked(cluster, web, token_of, users):
    adas, bobs = token_of(users[0]), token_of(users[1])
    cluster.muster("web", "--sign-out", user=users[1]).check()
    cluster.kill("head")
    try:
        assert web.send("GET", "/api/jobs", adas).status == 503
        wait_until(lambda: "muster_controller_up 0" in web.send("GET", "/metrics").text)
    finally:
        cluster.revive("head")
        cluster.await_state("idle", *cluster.names)
    assert web.send("GET", "/api/jobs", adas).status == 200
    assert web.send("GET", "/api/jobs", bobs).status == 401
    assert adas.encode() not in (cluster.folder / "state/head/passes").read_bytes()


def test_the_server_gives_up_root(web):
    status = Path(f"/proc/{web.server.pid}/status").read_text()
    assert re.findall(r"Uid:(.*)", status)[0].split() == [str(pwd.getpwnam("nobody").pw_uid)] * 4
    assert "CapEff:\t0000000000000000" in status


def test_only_its_owner_reads_or_cancels_a_job(cluster, web, token_of, users):
    ada, bob, root = token_of(users[0]), token_of(users[1]), token_of(None)
    job = cluster.submit(f"echo hush; chmod 600 muster-*.out; {GATED}", user=users[0])
    cluster.await_output(job, "began")

    assert web.get(f"/api/jobs/{job}", bob)["state"] == "running"
    for method, part in (("GET", "log"), ("GET", "verdict"), ("POST", "cancel")):
        refused = web.send(method, f"/api/jobs/{job}/{part}", bob)
        assert refused.status == 403 and "another user's" in refused.json["error"]
    for token in (ada, root):
        assert web.get(f"/api/jobs/{job}/log", token)["text"] == "hush\nbegan\n"
    assert web.send("POST", f"/api/jobs/{job}/cancel", ada).json == {"cancelled": 1}
    assert "by its owner" in cluster.finish(job)["reason"]


def test_a_log_is_opened_as_the_jobs_owner(cluster, web, token_of, users, folder):
    (folder / "roots").write_text("hush: Segmentation fault\n")
    (folder / "roots").chmod(0o640)
    swapped = cluster.submit("ln -sf roots out; false", "-o", "out", user=users[0])
    piped = cluster.submit("rm pipe; mkfifo pipe; true", "-o", "pipe", user=users[0])
    cluster.muster("wait", swapped, piped)
    for token in (token_of(users[0]), token_of(None)):
        assert "Permission denied" in web.send("GET", f"/api/jobs/{swapped}/log", token).text
        assert "hush" not in web.send("GET", f"/api/jobs/{swapped}/verdict", token).text
        assert "not a plain file" in web.send("GET", f"/api/jobs/{piped}/log", token).text


def test_a_long_log_comes_in_pieces_that_split_no_character(cluster, web, token_of, users):
    token = token_of(users[0])
    job = cluster.submit(r"yes €€€ | head -n 40000; printf 'a\377b' >&2", "-e", "err",
                         user=users[0])
    whole = cluster.output(job)
    tail = web.get(f"/api/jobs/{job}/log", token)
    assert tail["offset"] > 0 and tail["text"].startswith("€€€\n") and whole.endswith(tail["text"])
    piece, text = {"next_offset": 0, "size_bytes": 1}, ""
    while piece["next_offset"] < piece["size_bytes"]:
        piece = web.get(f"/api/jobs/{job}/log?offset={piece['next_offset']}", token)
        text += piece["text"]
    assert text == whole
    assert web.get(f"/api/jobs/{job}/log?stderr=1", token)["text"] == "a\ufffdb"


def test_the_json_is_the_command_lines(cluster, web, token_of, users):
    token = token_of(users[0])
    job = cluster.submit("exit 3", user=users[0])
    printed = cluster.finish(job)
    assert web.get("/api/jobs?last=1", token) == {"jobs": [printed], "more_after": None}
    assert printed.items() <= web.get(f"/api/jobs/{job}", token).items()
    assert web.get(f"/api/jobs/{job}/verdict", token) == cluster.ask("why", job, user=users[0])
    assert [list(node) for node in web.get("/api/nodes", token)["nodes"]] == [
        list(node) for node in cluster.ask("nodes")]


def test_a_large_array_hides_nobody_in_the_overview(cluster, web, token_of, users):
    array = cluster.submit("true", "--hold", "-a", "1-2000", user=users[0])
    single = cluster.submit("true", "--hold", user=users[1])
    token = token_of(users[1])
    assert [(row["array_id"] or row["id"], row["count"])
            for row in web.get("/api/overview", token)["waiting"]] == [(array, 2000), (single, 1)]
    assert [row["id"] for row in web.get("/api/overview?mine=1", token)["waiting"]] == [single]


@pytest.mark.parametrize("headers", [
    {"Origin": "http://example.org"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"},
    {"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}, {"Host": "example.org"}])
def test_another_site_is_turned_away_even_with_a_token(cluster, web, token_of, headers):
    job = cluster.submit("true", "--hold")
    refused = web.send("POST", f"/api/jobs/{job}/cancel", token_of(None), headers=headers)
    assert refused.status == 403 and "Access-Control-Allow-Origin" not in refused.headers
    assert cluster.job(job)["state"] == "pending"


def test_bad_requests_are_told_what_is_wrong(web, token_of):
    token = token_of(None)
    for method, path, body, status, words in [
        ("GET", "/api/jobs/99999999", None, 404, "there is no job"),
        ("GET", "/api/jobs/x", None, 404, "'x'"),
        ("GET", "/api/jobs?last=-1", None, 400, "'last' must be a whole number"),
        ("GET", "/api/jobs?mien=1", None, 400, "no parameter 'mien'"),
        ("GET", "/api/events?level=loud", None, 400, "info, warning or alert"),
        ("GET", "/api/usage?last_month=May", None, 400, "such as 2031-03"),
        ("POST", "/api/bookings", {"nodes": 1}, 400, "'length_s' must be given"),
        ("POST", "/api/bookings", {"length_s": 9, "only_nodes": ["n7"]}, 409, "no node 'n7'"),
        ("DELETE", "/api/bookings/999", None, 404, "no booking 999"),
        ("GET", "/api/jobs/1/cancel", None, 405, "takes POST"),
        ("GET", "/../../etc/passwd", None, 404, "no such page"),
        ("GET", "/" + "a" * 8000, None, 404, "no such page"),
        ("POST", "/api/session", [1], 400, "not a JSON object"),
        ("POST", "/api/session", {"link": "x" * 20000}, 413, "16 KiB"),
    ]:
        answer = web.send(method, path, token, body)
        assert (answer.status, words in answer.json["error"]) == (status, True), answer
    as_form = {"Content-Type": "text/plain"}
    assert web.send("POST", "/api/session", body={}, headers=as_form).status == 415


def test_an_endless_or_silent_request_costs_one_connection(web):
    def connect():
        return socket.create_connection(("127.0.0.1", web.port), timeout=120)

    silent = [connect() for _ in range(50)]
    chunked = b"POST /api/session HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nffffff\r\n"
    for start in (b"GET / HTTP/1.1\r\nX: ", chunked):
        with connect() as client:
            client.sendall(start + b"a" * 100_000)
            assert client.recv(12) == b"HTTP/1.1 400"
    ranged = web.send("GET", "/", headers={"Range": "bytes=" + "0-," * 2600 + "0-"})
    assert ranged.text == web.send("GET", "/").text
    for client in silent:
        client.close()


def test_promtool_accepts_the_metrics(cluster, web, users):
    cluster.submit(GATED, "-n", 3, "-J", "hush", user=users[0])
    cluster.submit("true", "--hold", "-a", "1-5", user=users[0])

    def scrape():
        text = web.send("GET", "/metrics").text
        return text if 'muster_jobs{queue="main",state="pending"} 5\n' in text else None
    text = wait_until(scrape)
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    assert sum(map(int, re.findall(r"(?m)^muster_node_cpus_used\S+ (\d+)", text))) == 3
    assert users[0] not in text and "hush" not in text


def test_on_a_laptop_one_command_serves_and_signs_in(personal):
    job = personal.submit("echo hello")
    personal.output(job)
    with Web(personal.start("muster", "web", "--port", 0)) as web:
        link = web.server.await_output("#/sign-in/").out
        assert link.startswith(web.url) and link.count("\n") == 1
        token = web.redeem(link).json["token"]
        personal.muster("cluster", "stop").check()
        assert web.get(f"/api/jobs/{job}/log", token)["text"] == "hello\n"
        taken = personal.muster("web", "--port", web.port)
        assert taken.code == 1 and "already in use" in taken.err
    assert "web_url" in personal.muster("web", "--link").err
    assert "not an IP address" in personal.muster("web", "--listen", "head").err


def test_a_link_leads_to_the_sites_address(cluster, users):
    usual = cluster.config.read_text()
    try:
        cluster.configure(web_url='"https://cluster.example.org/muster"')
        link = cluster.muster("web", "--link", user=users[0], on="n1").check().out
        assert re.fullmatch(r"https://cluster.example.org/muster/#/sign-in/\w{40}\n", link)
    finally:
        cluster.config.write_text(usual)


def test_the_metrics_say_when_the_controller_hangs(cluster, web):
    with cluster.stalled():
        wait_until(lambda: "muster_controller_up 0" in web.send("GET", "/metrics").text)


def test_a_token_ends_with_the_key_of_the_host_that_it_was_made_on(cluster, web, users):
    here, there = (cluster.muster("web", "--token", user=users[0], on=host).check().out.strip()
                   for host in ("head", "n3"))
    assert web.send("GET", "/api/session", there).status == 200
    (cluster.folder / "keys/n3.key").unlink()
    cluster.muster("cluster", "keys").check()
    cluster.muster("cluster", "reload").check()
    cluster.kill("n3")
    cluster.revive("n3")
    cluster.await_state("idle", "n3")
    assert [web.send("GET", "/api/session", token).status for token in (here, there)] == [200, 401]
