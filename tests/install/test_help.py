"""What every command says of itself. The commands are found by asking, so none can be left out."""

import re

import pytest

from tests.harness.processes import BUILT, ROOT, Process


def section(text, title):
    found = re.search(rf"^{title}:\n((?:  .*\n)+)", text, re.M)
    return found[1] if found else ""


def options_in(text):
    return set(re.findall(r"(?<![\w'-])--[a-z][a-z-]*", text))


@pytest.fixture(scope="module")
def helps(bin_folder):
    found, unasked = {}, ["muster", "musterd"]
    while unasked:
        command = unasked.pop()
        text = found[command] = Process([*command.split(), "--help"]).check().out
        names = re.findall(r"^  (\S+)", section(text, "Commands"), re.M)
        unasked += [f"{command} {name}" for name in names]
    assert {"muster run", "muster cluster init"} < found.keys()
    return found


def test_every_command_has_help_with_examples(helps):
    for command, text in helps.items():
        assert text.startswith(f"Usage: {command}"), command
        assert command in section(text, "Examples"), f"{command} has no example"
        assert max(map(len, text.splitlines())) <= 100, command
    asked = Process(["muster", "help", "cluster", "init"]).check()
    assert asked.out == helps["muster cluster init"]


def test_every_stand_in_has_help_with_examples(bin_folder):
    for shim in (bin_folder / "shims").iterdir():
        if not shim.name.startswith("muster-"):  # Only Muster runs those.
            assert section(Process([shim, "--help"]).check().out, "Examples"), shim.name


def test_the_examples_use_options_that_exist(helps):
    for text in helps.values():
        for group, rest in re.findall(r"(?<![/\w])(musterd?)((?: [\w/,:+=%-]+| '[^']*')+)",
                                      section(text, "Examples")):
            command = max((name for name in helps if f"{group}{rest} ".startswith(f"{name} ")),
                          key=len)
            assert options_in(rest) <= options_in(section(helps[command], "Options")), group + rest


def test_every_command_has_a_sound_manual_page(helps):
    pages = {page.stem: page for page in (BUILT.parent / "man").glob("man?/*")}
    assert pages.keys() == {command.replace(" ", "-") for command in helps}
    for command, text in helps.items():
        page = pages[command.replace(" ", "-")]
        shown = Process(["groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=200n", page]).check()
        assert not shown.err, shown
        assert options_in(section(text, "Options")) <= options_in(shown.out)
        assert all(line.strip() in shown.out for line in section(text, "Examples").splitlines())
    assert "muster-cluster-init - write a new" in Process(
        ["lexgrog", pages["muster-cluster-init"]]).check().out


def test_every_command_completes_its_options(helps):
    for command, text in helps.items():
        offer = Process([command.split()[0], "--help=complete", f"{command} -"]).check().out
        listed = re.findall(r"^  (?:-\w,|   ) (--\S+)", text, re.M)
        assert [line.split("\t")[0] for line in offer.splitlines()[1:]] == [*listed, "--help"]


@pytest.mark.parametrize("program", ["muster", "musterd"])
def test_the_version_is_the_projects(program):
    version = re.search(r"project\(Muster VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert Process([program, "--version"]).check().out == f"{program} {version}\n"


@pytest.mark.parametrize("typed, advice", [
    ("muster sumbit job.sh", "did you mean 'submit'?"),
    ("muster sub", "did you mean 'submit'?"),
    ("muster undrain n1", "did you mean 'resume'?"),
    ("muster book --for 2:00", "write it like 90m or 2h"),
    ("muster JOBS", "did you mean 'jobs'?"),
    ("muster help frm", "did you mean 'farm'?"),
    ("muster cluster relaod", "did you mean 'reload'?"),
    ("muster cluster termina", "see muster cluster --help"),
    ("muster frobnicate", "see muster --help"),
    ("muster run --spars 1 true", "did you mean --spares?"),
    ("musterd agnet", "did you mean 'agent'?"),
])
def test_a_mistyped_word_gets_a_suggestion(typed, advice):
    refused = Process(typed.split()).wait()
    assert (refused.code, refused.out) == (2, "") and advice in refused.err, refused
