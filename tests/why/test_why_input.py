"""The forms in which a log may come, and what is said of a file that is no log."""
import gzip
import random
import re
from pathlib import Path

import pytest

LOG = (Path(__file__).parent / "logs/openmpi4-segv.log").read_bytes()


def each_line(change):
    return b"".join(change(line) + b"\n" for line in LOG.splitlines())


FORMS = {
    "gzip": gzip.compress(LOG),
    "gzip in two members": gzip.compress(LOG[:500]) + gzip.compress(LOG[500:]),
    "CRLF": LOG.replace(b"\n", b"\r\n"),
    "CR": LOG.replace(b"\n", b"\r"),
    "BOM": b"\xef\xbb\xbf" + LOG,
    "UTF-16": LOG.decode().replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": LOG.decode().encode("utf-16-be"),
    "colours": LOG.replace(b"signal", b"\x1b[1;31msignal\x1b[0m"),
    "time stamps": each_line(lambda line: b"[2024-03-09T11:06:00.123] " + line),
    "Latin-1": each_line(lambda line: b"\xe9t\xe9 " + line),
    "progress bars": each_line(lambda line: b" 10%|#   |\r 20%|##  |" + line),
    "a hole": b"\0" * 300_000 + LOG,
}


def gist(verdict):
    return [verdict[key] for key in ("cause", "rank", "host")] + [verdict["evidence"][0]["line"]]


@pytest.mark.parametrize("form", FORMS)
def test_the_form_makes_no_difference(why, form):
    (why.folder / "job.out").write_bytes(FORMS[form])
    plain = gist(why.verdict("-", stdin=LOG))
    assert plain[:3] == ["app-crash", 2, "n2"]
    assert gist(why.verdict("job.out")) == gist(why.verdict("-", stdin=FORMS[form])) == plain


@pytest.mark.parametrize("offset", range(-60, 20, 16))
def test_a_message_is_found_across_blocks_of_one_long_line(why, offset):
    log = b"." * (2**20 + offset) + b" srun: error: n2: task 5: Bus error " + b"." * 2**18
    verdict = why.verdict("-", stdin=log)
    assert gist(verdict) == ["app-crash", 5, "n2", 1]
    assert "Bus error" in verdict["evidence"][0]["text"]


def test_control_characters_never_reach_the_terminal(why):
    name = "job\x1b[2J.out"
    (why.folder / name).write_bytes(b"\x1b]0;title\x07 \xc2\x9b2J\x7f: error while loading shared "
                                    b"libraries: lib\x08\x9b.so: cannot open\n")
    for options in ([], ["--json"]):
        output = why.run(*options, name).stdout.decode()
        assert "missing-library" in output
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", output)


def test_an_empty_file_is_said_to_be_empty(why):
    (why.folder / "job.err").touch()
    verdict = why.verdict("job.err")
    assert (verdict["cause"], verdict["summary"]) == ("unknown", "job.err is empty")
    assert "job.err is empty" in why.verdict("job.err", "-", stdin=LOG)["notes"]


def test_a_gzip_that_is_cut_short_is_read_as_far_as_it_goes(why):
    verdict = why.verdict("-", stdin=gzip.compress(LOG)[:-9])
    assert verdict["cause"] == "app-crash"
    assert any("cut short" in note for note in verdict["notes"])


@pytest.mark.parametrize("content, words", [
    (Path("/bin/sh").read_bytes(), "a program or a core dump"),
    (random.Random(1).randbytes(5000), "binary data"),
    (bytes(5000), "zero bytes"),
    (b"\xfd7zXZ\0\0", "unpack it"),
    (gzip.compress(LOG)[:10] + b"\xff" * 99, "damaged"),
], ids=range(5))
def test_a_file_that_is_no_log_is_refused(why, content, words):
    (why.folder / "file").write_bytes(content)
    assert re.fullmatch(f"muster: file: .*{words}.*\n", why.complaint("file"))


def test_what_cannot_be_read_is_named(why):
    assert why.complaint("gone.out").startswith("muster: gone.out: No such file or directory; ")
    assert why.complaint(".").startswith("muster: .: Is a directory; ")
    assert "- for stdin" in why.complaint()


SITE_RULE = """
[licence]
role = "fault"
cause = "resource-limit"
says = "{who} got no licence for {what}"
advice = "ask for it with --licenses={what}"
match = 'checkout of {what} failed'
examples = 'checkout of cfd failed'
"""


def test_a_site_can_add_rules(why):
    log = b"[n7:41] checkout of mesh failed: No space left on device\n"
    assert why.verdict("-", stdin=log)["cause"] == "disk-full"
    (why.folder / "mine.toml").write_text(SITE_RULE.replace("\n", "\r\n"), encoding="utf-16")
    verdict = why.verdict("--rules", "mine.toml", "-", stdin=log)
    assert verdict["summary"] == "a process on n7 got no licence for mesh"
    assert verdict["advice"] == "ask for it with --licenses=mesh"

    (why.folder / "etc").mkdir()
    (why.folder / "etc/rules.toml").write_text(SITE_RULE)
    assert why.verdict("-", stdin=log) == verdict
    (why.folder / "etc/rules.toml").write_text(SITE_RULE.replace("fault", "falt"))
    assert "rules.toml:3: there is no role 'falt'" in why.complaint("-")
