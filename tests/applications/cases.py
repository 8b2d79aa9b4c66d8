"""Runs of real programs, good and mistaken. Run as a module, it prints the packages they need.

Each folder of programs/ holds good inputs and a cases.toml, whose keys are:

    packages   those of Debian 12
    language   what the program is written in
    half       "development", or "held-out" if Muster's rules were written without seeing it
    script     the job script, which starts ranks with `$LAUNCH -n N`
    prepare    optional: shell commands that make the larger inputs

and a table [cases.NAME] for each run:

    mistake    optional: shell commands that spoil the inputs
    change     optional: the same, for a run that must still succeed
    script     optional: another job script
    words      the program's own explanation, from one line of its output; absent for a good run
    cause      what its log shows, in the terms of `muster why`
    known_miss optional: why Muster's verdict lacks the words

The words and causes are model-labelled, from the programs' output alone.
"""

import re
import shutil
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent / "programs"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
SCRIPT = "job.sh"


def squeezed(text):
    return " ".join(text.split())


@dataclass(frozen=True)
class Case:
    program: str
    name: str
    half: str
    script: str
    cause: str
    prepare: str = ""
    mistake: str = ""
    change: str = ""
    words: str = ""
    known_miss: str = ""

    def __str__(self):
        return f"{self.program}-{self.name}"

    def lay_out(self, folder):
        """Makes `folder`, with the inputs and the job script."""
        shutil.copytree(PROGRAMS / self.program, folder,
                        ignore=shutil.ignore_patterns("cases.toml"))
        commands = "\n".join([self.prepare, self.mistake, self.change])
        done = subprocess.run(["bash", "-ec", commands], cwd=folder, stdin=subprocess.DEVNULL,
                              capture_output=True, text=True)
        assert done.returncode == 0, f"{self}: {done.stdout}{done.stderr}"
        (folder / SCRIPT).write_text(f"#!/bin/bash\n{self.script.strip()}\n")
        (folder / SCRIPT).chmod(0o755)

    def redirected(self, folder):
        """The files of text to which the script, which has run in `folder`, sent output."""
        names = dict.fromkeys(re.findall(r">\s*([\w./-]+)", self.script))
        paths = [folder / name for name in names]
        return [path for path in paths if path.is_file() and b"\0" not in path.read_bytes()[:64]]

    def is_explained_by(self, text):
        return squeezed(self.words) in squeezed(text)

    def is_explained_under(self, folder):
        return any(self.is_explained_by(path.read_text(errors="replace"))
                   for path in folder.rglob("*") if path.is_file())


def descriptions():
    return {path.parent.name: tomllib.loads(path.read_text())
            for path in sorted(PROGRAMS.glob("*/cases.toml"))}


def all_cases():
    found = []
    for program, description in descriptions().items():
        shared = {key: description[key] for key in ("half", "script", "prepare")
                  if key in description}
        found += [Case(program, name, **{**shared, **own})
                  for name, own in description["cases"].items()]
    return found


if __name__ == "__main__":
    print(*sorted({name for each in descriptions().values() for name in each["packages"]}),
          sep="\n")
