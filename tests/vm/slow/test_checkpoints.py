"""Checkpoints with Debian's CRIU, between two agents, in a folder on NFS that squashes root."""

import pytest

from tests.harness.processes import wait_until
from tests.vm.site import SET_UP, booted

CONFIG = """controller = "vm"
[[nodes]]
names = "n[1-2]"
cpus = 1
[[queue]]
name = "main"
[[queue]]
name = "guest"
background = true
checkpoint_time = "3m"
[jobs]
kill_after = "60s"
private_tmp = false
[health]
off = ["settings", "space /", "speed"]
"""

LINES = 3000

# Prints numbered lines on stderr, and data on stdout. It dawdles, and cannot finish, until the
# file `go` is there.
COUNTER = f"""#!/usr/bin/perl
$| = 1;
srand 1;
for $i (1..{LINES}) {{
  print STDERR "line $i\\n";
  print map(sprintf("%x", rand 1e9), 1..100), "\\n";
  select(undef, undef, undef, 0.1) until -e "go" or $i < {LINES} && $waited++ % 2;
}}
"""
COUNTED = "".join(f"line {number}\n" for number in range(1, LINES + 1))

COMPRESS = "counter | zstd -q -1 -T2 --zstd=wlog=15 -o data.zst"
WAIT = "echo began; until [ -e go ]; do sleep 0.5; done"
PATIENCE_S = 600


def start_agent(site, node):
    site.sh(f"systemd-run --collect -u {node} -p Delegate=yes musterd agent --name {node}")


def form_cluster(site):
    site.machine.put("/usr/local/bin/counter", COUNTER, "755")
    site.sh(SET_UP)
    site.sh("usermod -a -G staff ada")
    site.sh("muster cluster init /etc/muster --controller vm --nodes n1,n2")
    site.machine.put("/etc/muster/muster.toml", CONFIG)
    site.sh("systemctl start muster-controller")
    for node in ("n1", "n2"):
        start_agent(site, node)
    wait_until(lambda: {node["state"] for node in site.nodes().values()} == {"idle"}, PATIENCE_S)


@pytest.fixture(scope="module")
def lasting_site(public_folder, deb):
    with booted(public_folder) as site:
        site.install(deb)
        form_cluster(site)
        yield site


@pytest.fixture
def work(site):
    return site.start("mktemp", "-d", "-p", "/work").check().out.strip()


def await_history(site, job, text, times=1):
    def history():
        so_far = site.history(job)
        assert so_far.count(text) >= times or site.job(job)["ended"] is None, so_far
        return so_far.count(text) >= times and so_far
    return wait_until(history, PATIENCE_S, pause_s=1)


def as_ada(site, work, script):
    return site.start("sh", "-ec", script, folder=work).check().out


def finish(site, job, work):
    as_ada(site, work, "touch go")
    site.start("muster", "wait", job).wait(PATIENCE_S)
    return site.job(job)


def logs(site, job):
    return site.muster("logs", job).out


def save_and_hold(site, job):
    site.muster("requeue", "--hold", job).check()
    await_history(site, job, "saved in a checkpoint, and stopped")
    site.await_job(job, lambda now: now["state"] == "pending")


def release_in_vain(site, job):
    site.muster("release", job).check()
    return await_history(site, job, "held, as no node would start it")


def other_than(node):
    return {"n1": "n2", "n2": "n1"}[node]


def test_a_preempted_threaded_program_goes_on_on_another_node_and_writes_the_same(site, work):
    undisturbed = as_ada(site, work, f"touch go; {COMPRESS}; sha256sum data.zst; rm go data.zst")
    job = site.submit(f"{COMPRESS}; sha256sum data.zst", "--checkpoint", "-q", "guest", folder=work)
    site.await_output(job, "line 20\n")
    assert int(site.sh("ps -o nlwp= -C zstd")) > 1
    [first] = site.job(job)["nodes"]
    site.submit(WAIT, "--on", first, folder=work)
    await_history(site, job, "restored from its checkpoint")
    ended = finish(site, job, work)
    assert (ended["state"], ended["nodes"]) == ("completed", [other_than(first)])
    assert logs(site, job) == COUNTED + undisturbed
    wait_until(lambda: "muster-checkpoint" not in as_ada(site, work, "ls -A"))


@pytest.mark.parametrize("has_private_tmp", [False, True])
def test_a_job_keeps_its_tmpdir_orphans_groups_and_exit_status_and_can_launch(
        request, site, work, has_private_tmp):
    site.set_private_tmp(has_private_tmp)
    request.addfinalizer(lambda: site.set_private_tmp(False))
    site.sh(f"cd /srv{work}; echo staff only >secret; chgrp staff secret; chmod 640 secret")
    job = site.submit(f"""echo kept >$TMPDIR/note; (sh -c '{WAIT}; touch orphan' >/dev/null &)
        {WAIT}; until [ -e orphan ]; do sleep 0.5; done; cat $TMPDIR/note secret
        grep CapEff /proc/$$/status; srun printenv MUSTER_JOB_NODE; muster run echo ran; exit 3""",
                      "--checkpoint", folder=work)
    site.await_output(job, "began")
    second = other_than(*site.job(job)["nodes"])
    save_and_hold(site, job)
    site.muster("change", job, "--on", second).check()
    site.muster("release", job).check()
    await_history(site, job, "restored from its checkpoint")
    assert finish(site, job, work)["exit_code"] == 3
    assert logs(site, job) == f"began\nkept\nstaff only\nCapEff:\t{0:016}\n{second}\nran\n"


def test_a_launch_of_plain_programs_moves_with_its_job(site, work):
    job = site.begin(f"muster run sh -c '{WAIT}; echo done; exit 4'", "--checkpoint", folder=work)
    site.muster("requeue", job).check()
    await_history(site, job, "restored from")
    assert finish(site, job, work)["exit_code"] == 4
    assert logs(site, job).startswith("began\ndone\n")


def test_after_a_lost_node_output_since_the_last_image_is_not_doubled(site, work):
    undisturbed = as_ada(site, work, "touch go; counter | sha256sum; rm go")
    job = site.submit("counter | tee data >>appended", "--checkpoint-every", "30s", folder=work)
    await_history(site, job, "saved in a checkpoint, and runs on")
    site.await_output(job, f"line {logs(site, job).count('line') + 10}\n")
    [first] = site.job(job)["nodes"]
    site.muster("drain", first, "--reason", "lost", user="root").check()
    site.sh(f"systemctl kill --signal KILL {first}")
    site.muster("drain", "--off", first, "--reason", "lost", user="root").check()
    assert f"{work}/appended.cut-{job}.2" in await_history(site, job, "restored from")
    assert finish(site, job, work)["state"] == "completed"
    assert logs(site, job) == COUNTED
    assert as_ada(site, work, "sha256sum <data; sha256sum <appended") == 2 * undisturbed
    start_agent(site, first)
    site.muster("resume", first, user="root").check()
    wait_until(lambda: site.nodes()[first]["state"] == "idle", PATIENCE_S)


def test_a_job_continues_past_its_limit_and_a_shutdown(site, work):
    job = site.submit("counter >/dev/null", "--checkpoint", "--time", "100s", "--continue", 9,
                      folder=work)
    assert "to go on past its time limit (1 of 9)" in await_history(site, job, "restored from")
    site.sh("musterd stop-jobs")
    await_history(site, job, "restored from", 2)
    assert finish(site, job, work)["state"] == "completed"
    assert logs(site, job) == COUNTED


def test_for_maintenance_a_job_moves_and_one_that_cannot_be_saved_runs_on(site, work):
    connected = site.submit(f"exec bash -c 'exec 9<>/dev/tcp/127.0.0.1/22; {WAIT}'", "--checkpoint",
                            folder=work)
    plain = site.submit(WAIT, "--checkpoint", folder=work)
    for job in (connected, plain):
        site.await_output(job, "began")
    site.sh("""printf '[[maintenance]]\\nname = "pumps"\\nfrom = "%s"\\nfor = "1h"\\n' \
        "$(date '+%F %R')" >>/etc/muster/muster.toml; muster cluster reload""")
    await_history(site, connected, "a checkpoint failed: one of its processes has a connection")
    await_history(site, plain, "requeued, as its node was needed for maintenance")
    site.machine.put("/etc/muster/muster.toml", CONFIG)
    site.sh("muster cluster reload")
    await_history(site, plain, "restored from")
    assert [finish(site, job, work)["restarts"] for job in (connected, plain)] == [0, 1]
    assert [site.output(job) for job in (connected, plain)] == 2 * ["began\n"]


def test_a_path_that_has_become_a_link_is_opened_with_only_the_users_rights(site, work):
    site.sh("echo old >/etc/precious; chmod 644 /etc/precious")
    job = site.begin(f"echo old >mine; exec 3>>mine; {WAIT}; echo new >&3", "--checkpoint",
                     folder=work)
    save_and_hold(site, job)
    as_ada(site, work, "touch go; mv mine aside; ln -s /etc/precious mine")
    assert "mine on restore: Permission denied" in release_in_vain(site, job)
    assert site.sh("cat /etc/precious") == "old"
    # The image has been kept.
    as_ada(site, work, "mv aside mine")
    site.muster("release", job).check()
    assert finish(site, job, work)["state"] == "completed"
    assert as_ada(site, work, "cat mine") == "old\nnew\n"


def test_an_image_that_claims_to_be_roots_is_not_restored(site, work):
    job = site.begin(f"{WAIT}; touch /etc/proof ran", "--checkpoint", folder=work)
    save_and_hold(site, job)
    # Each of the eight ids is a key and two bytes, which become those of a zero.
    edited = as_ada(site, work, r"""touch go; perl -0777 -i -pe '
        print STDOUT "edited\n" if s/\x08(..)\x10(..)\x18\1\x20\2\x28\1\x30\2\x38\1\x40\2/
            join "", map chr(8 * $_) . "\x80\x00", 1..8/se' .muster-checkpoint.*/latest/core-*""")
    assert "edited" in edited
    assert "its checkpoint cannot be restored" in release_in_vain(site, job)
    assert site.sh(f"ls /etc/proof /srv{work}/ran || true") == ""
    site.muster("cancel", job).check()
    wait_until(lambda: "muster-checkpoint" not in as_ada(site, work, "ls -A"))


def test_an_image_that_another_user_could_have_written_is_not_restored(site, work):
    job = site.begin(WAIT, "--checkpoint", folder=work)
    save_and_hold(site, job)
    as_ada(site, work, "chmod 777 .muster-checkpoint.*")
    assert "only the job's owner can write to" in release_in_vain(site, job)
