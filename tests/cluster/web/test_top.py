"""`muster top`, on a terminal that tmux provides."""

import re
from contextlib import contextmanager

from tests.harness.jobs import GATED
from tests.harness.processes import wait_until

UNANSWERED = "^the controller did not reply; still trying"


class Terminal:
    def __init__(self, cluster):
        self.cluster = cluster

    def tmux(self, *command):
        return self.cluster.start("tmux", "-S", "tmux", "-f", "/dev/null", *command).check().out

    def type(self, *keys):
        self.tmux("send-keys", *keys)

    def shows(self, pattern, *options):
        def screen():
            text = self.tmux("capture-pane", "-p", *options)
            return text if re.search(pattern, text, re.MULTILINE) else None
        try:
            return wait_until(screen)
        except TimeoutError:
            raise AssertionError(f"{pattern} is not in:\n{self.tmux('capture-pane', '-p')}")


@contextmanager
def running(cluster, line):
    terminal = Terminal(cluster)
    terminal.tmux("new-session", "-d", "-x", 100, "-y", 30, "PS1='$ ' bash --norc")
    try:
        terminal.type(line, "Enter")
        yield terminal
    finally:
        terminal.tmux("kill-server")


def test_it_colours_cores_by_job_and_refreshes_on_space(cluster):
    cluster.await_output(cluster.submit(GATED, "-n", 3, "-J", "first\x1b[2J"), "began")
    with running(cluster, "TERM=xterm-256color muster top --every 1h; echo status $?") as top:
        assert r"first\x1b[2J" in top.shows(r"^n1 AAA\.  n2 \.{4}")
        assert re.search(r"48;5;\d+mAAA", top.shows("AAA", "-e"))
        cluster.submit(GATED, "-n", 12, "-J", "wide")
        assert "wide" not in top.shows("first")
        top.type("Space")
        top.shows(r"wide +pending +12 .* waiting for CPUs")
        top.type("q")
        assert "first" not in top.shows("^status 0")
        top.type("stty -a | grep -ow -e -icanon -e -echo | wc -l", "Enter")
        top.shows("^0$")


def test_as_pbstop_it_needs_no_colour_and_outlasts_a_stalled_controller(cluster):
    with running(cluster, "TERM=vt100 $(muster shims)/pbstop --every 100ms") as top:
        top.shows("3 nodes: 3 idle")
        cluster.submit(GATED, "-n", 5)
        assert "\x1b" not in top.shows(r"n1 AAAA  n2 A\.\.\.", "-e")
        top.type("C-z")
        top.shows("Stopped")
        top.type("fg", "Enter")
        top.shows("1 running")
        with cluster.stalled():
            assert "n1 AAAA" in top.shows(UNANSWERED)
        top.shows("^q quit")
        with cluster.stalled():
            top.shows(f"^waiting for the controller|{UNANSWERED}")
            top.type("C-c")
            top.shows(r"^\$$")


def test_a_thousand_nodes_fit_whatever_the_size(make_cluster):
    cluster = make_cluster(1)
    with cluster.config.open("a") as config:
        config.write('[[nodes]]\nnames = "n[2-1000]"\ncpus = 64\n')
    cluster.muster("cluster", "keys").check()
    cluster.muster("cluster", "reload").check()
    for name in range(12):
        cluster.submit("true", "--hold", "-J", f"held{name}")

    with running(cluster, "muster top --every 1h") as top:
        for columns, rows, scale, cells in ((160, 50, "1 node", 999), (80, 24, "2 nodes", 500)):
            top.tmux("resize-window", "-x", columns, "-y", rows)
            screen = top.shows(rf"(?s)a cell is {scale} .*q quit[^\n]*\n\Z")
            assert screen.count("!") == cells + 1 and len(screen.splitlines()) == rows
        assert "held11" not in screen
        top.type("NPage", "Down")
        top.shows("held11")
        top.tmux("resize-window", "-x", 8, "-y", 3)
        top.shows("^1000 nod")
    assert "n1000 " + "!" * 64 in cluster.muster("top").check().out
