"""Serving TLS from the site's certificate, and refusing to go without it beyond loopback."""

import base64
import hashlib
import re
import socket
import ssl
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.harness.processes import PATIENCE_S, Process, state_of, wait_until
from tests.harness.web import AS_HEAD, Browser, Web

HEAD_ADDRESS = "10.77.0.1"


def openssl(*arguments):
    return subprocess.run(["openssl", *map(str, arguments)], check=True, capture_output=True).stdout


def issue(stem, *options):
    """Makes stem.pem, and stem.key, which only root can read."""
    openssl("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
            "-subj", f"/CN={stem.name}", "-keyout", f"{stem}.key", "-out", f"{stem}.pem", *options)


class Authority:
    """A root that clients trust, and an intermediate that they learn of only from the server."""

    def __init__(self, folder):
        self.folder = folder
        issue(folder / "root")
        issue(folder / "middle", "-CA", folder / "root.pem", "-CAkey", folder / "root.key")
        self.root = folder / "root.pem"
        self.trust = ssl.create_default_context(cafile=self.root)

    def certify(self, stem, names="IP:127.0.0.1"):
        """Gives the paths of the chain and the key."""
        middle = self.folder / "middle"
        issue(stem, "-CA", f"{middle}.pem", "-CAkey", f"{middle}.key",
              "-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE")
        chain = stem.with_suffix(".pem")
        chain.write_text(chain.read_text() + middle.with_suffix(".pem").read_text())
        return chain, stem.with_suffix(".key")


@pytest.fixture(scope="module")
def authority(public_folder):
    (public_folder / "authority").mkdir()
    return Authority(public_folder / "authority")


def serve(cluster, authority, chain, key):
    command = [*AS_HEAD, "muster", "web", "--port", 0, "--certificate", chain, "--key", key]
    return Web(Process(command, cluster.env), authority.trust)


@pytest.fixture(scope="module")
def secure(web_cluster, authority):
    with serve(web_cluster, authority, *authority.certify(authority.folder / "site")) as server:
        yield server


def connect(web):
    return socket.create_connection(("127.0.0.1", web.port), timeout=PATIENCE_S)


def shake_hands(web, trust=None):
    return (trust or web.trust).wrap_socket(connect(web), server_hostname="127.0.0.1")


def test_a_browser_signs_in_by_the_https_link(secure, authority):
    link = secure.server.await_output("#/sign-in/").out.strip()
    assert link.startswith(f"https://127.0.0.1:{secure.port}/#/sign-in/")
    assert f"--link --url {secure.url}\n" in secure.server.err
    assert "as nobody" in secure.server.err and "warning" not in secure.server.err
    key = openssl("pkey", "-in", authority.folder / "site.key", "-pubout", "-outform", "DER")
    pin = base64.b64encode(hashlib.sha256(key).digest()).decode()
    with Browser(f"ignore-certificate-errors-spki-list={pin}") as browser:
        browser.sign_in(link, "root")
        browser.find(".node", "n1")
        assert browser.faults() == []


def test_a_long_reply_arrives_whole_in_either_version(cluster, secure, authority, token_of):
    job = cluster.submit("seq 20000")
    whole = cluster.output(job)
    assert secure.get(f"/api/jobs/{job}/log", token_of(None))["text"] == whole
    older = ssl.create_default_context(cafile=authority.root)
    older.maximum_version = ssl.TLSVersion.TLSv1_2
    with shake_hands(secure, older) as client:
        client.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert client.recv(12) == b"HTTP/1.1 200"


def test_plain_http_is_told_to_use_https(secure, token_of):
    refused = Web(secure.server).send("GET", "/api/session", token_of(None))
    assert refused.status == 400 and "https://" in refused.json["remedy"]


def test_the_limits_on_size_hold(secure):
    assert secure.send("POST", "/api/session", body={"link": "x" * 20000}).status == 413
    with shake_hands(secure) as client:
        client.sendall(b"GET / HTTP/1.1\r\nX: " + b"a" * 50_000)
        assert client.recv(12) == b"HTTP/1.1 400"


def test_the_limit_on_time_covers_the_handshake(secure):
    silent, after_handshake, dripping = connect(secure), shake_hands(secure), connect(secure)
    with silent, after_handshake, dripping:
        dripping.sendall(b"\x16\x03\x01\x20\x00")  # The head of a record of 8 KiB.
        assert secure.send("GET", "/").status == 200

        def is_cut_off():
            with suppress(ConnectionError):
                dripping.send(b"\x01")
                return False
            return True
        began = time.monotonic()
        wait_until(is_cut_off, pause_s=0.1)
        assert time.monotonic() - began < 50  # The limit for a reply is 60 s.
        assert silent.recv(1) == b"" and after_handshake.recv(1) == b""


def test_a_renewal_is_served_without_a_restart_once_it_is_whole(cluster, authority, folder):
    def served():
        with shake_hands(web) as client:
            return client.getpeercert()["subject"][0][0][1]
    chain, key = authority.certify(folder / "old")
    new_chain, new_key = authority.certify(folder / "new")
    with serve(cluster, authority, chain.name, key.name) as web:
        pid = web.server.pid
        [watcher] = map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
        new_chain.replace(chain)
        web.server.await_output("the old certificate stays in use")
        assert served() == "old"
        new_key.replace(key)
        web.server.await_output("now serving the new certificate")
        assert served() == "new"
    wait_until(lambda: not state_of(watcher))


def test_files_that_cannot_be_used_are_named(cluster, authority, users, folder):
    chain, key = authority.certify(folder / "site")
    _, other_key = authority.certify(folder / "other")
    openssl("pkey", "-in", key, "-aes128", "-passout", "pass:hush", "-out", "locked.key")
    Path("cut.pem").write_text(chain.read_text()[:-200])
    for options, user, words in [
        (["--certificate", "absent.pem", "--key", key], None, "absent.pem: No such file"),
        (["--certificate", chain, "--key", key], users[0], "site.key: Permission denied"),
        (["--certificate", chain, "--key", other_key], None, "other.key: its key is not that of"),
        (["--certificate", key, "--key", chain], None, "site.key: it holds no certificate"),
        (["--certificate", "cut.pem", "--key", key], None, "cut.pem: a certificate in it is dama"),
        (["--certificate", chain], None, "name the key with --key"),
        (["--certificate", chain, "--key", "locked.key"], None, "has a passphrase"),
        (["--key", key], None, "--key needs a --certificate"),
    ]:
        refused = cluster.muster("web", "--port", 0, *options, user=user)
        assert refused.code != 0 and words in refused.err and refused.out == "", refused


def test_beyond_loopback_it_serves_tls_or_nothing_unless_told(cluster, authority, folder):
    def fetch_from_n1(url):
        script = ("import ssl, sys, urllib.request as r; "
                  "trust = ssl.create_default_context(cafile=sys.argv[2]); "
                  "r.build_opener(r.ProxyHandler({}), r.HTTPSHandler(context=trust))"
                  ".open(sys.argv[1])")
        cluster.start(sys.executable, "-c", script, url, authority.root, on="n1").check()

    def start(*options):
        return cluster.start("muster", "web", "--port", 0, *options)
    for address in ("0.0.0.0", HEAD_ADDRESS):
        refused = start("--listen", address).wait()
        assert refused.code != 0 and "--certificate" in refused.err and refused.out == ""
    link = cluster.muster("web", "--link", "--listen", HEAD_ADDRESS, "--port", 8433).check()
    assert link.out.startswith(f"https://{HEAD_ADDRESS}:8433/")

    with Web(start("--listen", HEAD_ADDRESS, "--allow-plain-http")) as web:
        fetch_from_n1(f"http://{HEAD_ADDRESS}:{web.port}/")
        assert "no TLS" in web.server.err

    chain, key = authority.certify(
        folder / "site", f"DNS:*.example.org,DNS:hpc.example.org,IP:{HEAD_ADDRESS}")
    Path("both.pem").write_text(key.read_text() + chain.read_text())
    with Web(start("--listen", "0.0.0.0", "--certificate", "both.pem")) as web:
        fetch_from_n1(f"https://{HEAD_ADDRESS}:{web.port}/")
        assert re.match(r"https://hpc\.example\.org:\d+/#/", web.server.await_output("#/").out)
