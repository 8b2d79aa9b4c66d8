"""Who may do what, and what a bad connection costs."""

import shutil
import socket
import struct
import sys

from tests.harness.jobs import GATED


def test_a_user_can_neither_touch_nor_read_anothers_job(make_cluster, users, folder):
    cluster = make_cluster(1)
    ada, bob = users[:2]
    job = cluster.submit(f"{GATED} # hush", user=ada, env={"PASSWORD": "hush"})
    cluster.await_output(job, "began")
    for command in (["cancel"], ["hold"], ["requeue"], ["signal", "KILL"], ["jobs", "--script"],
                    ["change", "--nice", 5]):
        refused = cluster.muster(*command, job, user=bob)
        assert refused.code == 1 and "another user's" in refused.err
    assert "another user's" in cluster.muster("exec", "-j", job, "n1", "env", user=bob).err
    for command in (["drain", "n1", "-r", "x"], ["start", job], ["cluster", "reload"],
                    ["cluster", "stop"]):
        assert "administrator" in cluster.muster(*command, user=ada).err

    assert "hush" in cluster.muster("jobs", "--script", job, user=ada).out
    assert "hush" not in cluster.muster("why", "--json", job, user=bob).check().out
    private = [path for path in cluster.folder.rglob("*") if path.is_file()
               and (b"hush" in path.read_bytes() or path.suffix == ".key")]
    assert len(private) >= 3
    assert cluster.start("cat", *private, user=bob).wait().out == ""
    assert cluster.job(job)["state"] == "running"


def test_output_is_opened_as_the_user(make_cluster, users, folder):
    cluster = make_cluster(1)
    (folder / "roots").write_text("untouched")
    (folder / "roots").chmod(0o644)
    assert "could not write" in cluster.muster("submit", "-o", "roots", "--wrap", "true",
                                               user=users[0]).err
    job = cluster.submit("echo overwritten", "-o", "link", "--hold", user=users[0])
    (folder / "link").symlink_to(folder / "roots")
    cluster.muster("release", job, user=users[0]).check()
    assert "Permission denied" in cluster.finish(job)["reason"]
    assert (folder / "roots").read_text() == "untouched"


def test_a_nodes_key_is_good_for_that_node_only(make_cluster, users, folder):
    cluster = make_cluster(2)
    assert "may only look" in cluster.muster("submit", "--wrap", "true", on="n1").err
    assert "may only look" in cluster.muster("drain", "n2", "-r", "x", on="n1").err
    cluster.output(cluster.submit("true", on="n1", user=users[0]))

    # The same cluster, as set up by someone who has only the key of n1.
    other = folder / "other"
    shutil.copytree(cluster.folder / "keys", other / "keys")
    shutil.copy(other / "keys/n1.key", other / "keys/n2.key")
    shutil.copy(cluster.config, other)
    as_other = {"MUSTER_CONFIG": other / "muster.toml"}

    cluster.kill("n2")
    cluster.revive("n2", env=as_other).await_output("the handshake failed")
    assert cluster.nodes()["n2"]["state"] == "down"
    cluster.kill("n2")
    cluster.kill("head")
    cluster.muster("cluster", "restore", "--empty", env=as_other).check()
    cluster.revive("head", env=as_other).await_output("n1 is connected")
    cluster.revive("n2").await_output("the handshake failed")
    assert "n2 is connected" not in cluster.daemons["head"].err


def test_a_key_that_others_can_read_is_refused(make_cluster):
    cluster = make_cluster(1)
    (cluster.folder / "keys/n1.key").chmod(0o644)
    assert "chmod 600" in cluster.muster("cluster", "check").err


def test_a_bad_message_costs_one_connection(make_cluster):
    cluster = make_cluster(1)

    def send(data):
        client = socket.socket(socket.AF_UNIX)
        client.settimeout(120)
        client.connect(str(cluster.folder / "run/head.controller"))
        client.sendall(data)
        return client

    stalled = send(struct.pack("!I", 100) + b"half")
    assert send(struct.pack("!I", 1 << 30)).recv(1) == b""
    assert b"cannot read this request" in send(struct.pack("!I", 3) + b"\xc1\xc1\xc1").recv(999)
    stranger = cluster.start(sys.executable, "-c", """if True:
        import socket
        idle = [socket.create_connection(("127.0.0.1", 7433)) for _ in range(400)]
        talker = socket.create_connection(("127.0.0.1", 7433))
        talker.sendall(b"hello")
        print("got", len(talker.recv(999)) < 20, flush=True)
        idle[-1].recv(1)""").await_output("got True")
    cluster.kill("n1")
    cluster.revive("n1")
    cluster.output(cluster.submit("true"))
    assert stalled.recv(1) == b""
    stranger.popen.kill()
