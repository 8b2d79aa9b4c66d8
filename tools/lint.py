"""Runs every linter. clang-tidy is slow, so a file that has passed it is not checked again until
the file, a header of ours that it includes, its flags or the settings change."""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Iterator

from tools.package.staging import output_of

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build/lint"
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "muster-dev/tidy"
OUR_INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
INCLUDE_FROM_FOLDER = re.compile(r'\s*#\s*include\s*["<]([^/">]+)/')
# Within each of these sets, no folder includes from another.
APART = [{"controller", "agent"}, {"cli", "slurm", "pbs", "web"}]


def project_files() -> list[str]:
    listed = output_of("git", "ls-files", "--cached", "--others", "--exclude-standard")
    return [name for name in listed.splitlines() if Path(name).is_file()]


def is_shell_script(name: str) -> bool:
    if name.startswith("tests/compat/scripts/"):
        return False  # Samples of what users write, faults and all.
    if name.endswith(".bash"):
        return True
    with open(name, "rb") as file:
        return re.match(rb"#!.*\b(ba)?sh\b", file.readline()) is not None


def includes_out_of_order(root: Path) -> Iterator[str]:
    """A folder of src/ may include only from those that CMakeLists.txt lists before it, and
    that are not kept APART from it."""
    lists = (root / "CMakeLists.txt").read_text()
    folders = re.findall(r"foreach\(folder IN ITEMS([^)]*)", lists)[0].split()
    for path in sorted(path for path in root.glob("src/*/**/*") if path.suffix in (".cc", ".h")):
        name = path.relative_to(root)
        own = name.parts[1]
        if own not in folders:
            yield f"{name}: CMakeLists.txt does not list the folder {own}"
            continue
        forbidden = [*folders[folders.index(own) + 1:], ".", ".."]
        apart = [other for peers in APART if own in peers for other in peers - {own}]
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if not (found := INCLUDE_FROM_FOLDER.match(line)):
                continue
            if found[1] in apart:
                yield (f"{name}:{number}: {own} may not include from {found[1]}/; what they share "
                       "belongs in a folder before both")
            elif found[1] in forbidden:
                yield (f"{name}:{number}: {own} may not include from {found[1]}/, only by their "
                       "names from itself and the folders before it in CMakeLists.txt")


@cache
def digest_with_headers(path: Path) -> str:
    text = path.read_text()
    headers = [ROOT / "src" / name for name in OUR_INCLUDE.findall(text)]
    parts = [text.replace(str(ROOT), ""),
             *(digest_with_headers(header) for header in headers if header.exists())]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def tidy(entry: dict[str, str], settings: str) -> bool:
    flags = entry["command"].replace(str(ROOT), "")
    key = "\0".join([settings, flags, digest_with_headers(Path(entry["file"]))])
    stamp = PASSED / hashlib.sha256(key.encode()).hexdigest()
    if stamp.exists():
        return True
    command = ["clang-tidy", "--quiet", "-p", str(BUILD), "--extra-arg=-w",
               f"--config-file={ROOT}/.clang-tidy", entry["file"]]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def tidy_all() -> bool:
    PASSED.mkdir(parents=True, exist_ok=True)
    settings = output_of("clang-tidy", "--version") + (ROOT / ".clang-tidy").read_text()
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    ours = [entry for entry in entries
            if "/Unity/" in entry["file"] or not Path(entry["file"]).is_relative_to(BUILD)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(lambda entry: tidy(entry, settings), ours)))


def main() -> int:
    os.chdir(ROOT)
    files = project_files()
    c_and_cpp = [name for name in files if name.endswith((".c", ".cc", ".h"))]
    python = [name for name in files if name.endswith(".py")]
    javascript = [name for name in files if name.endswith(".js")]
    # Where Debian keeps ESLint's modules, which only its own Node.js knows.
    os.environ["NODE_PATH"] = "/usr/share/nodejs"
    commands = {
        "eslint": ["eslint", "--format=unix", *javascript],
        "tsc": ["tsc", "--project", "src/web/jsconfig.json"],
        "clang-format": ["clang-format", "--dry-run", "--Werror", *c_and_cpp],
        "shellcheck": ["shellcheck", *filter(is_shell_script, files)],
        "flake8": [sys.executable, "-m", "flake8", *python],
        "mypy": [sys.executable, "-m", "mypy", *(n for n in python if not n.startswith("tests/"))],
    }
    failed = [name for name, command in commands.items() if subprocess.call(command) != 0]
    if faults := list(includes_out_of_order(ROOT)):
        print("\n".join(faults), flush=True)
        failed.append("the check of includes")
    if not tidy_all():
        failed.append("clang-tidy")
    print(f"lint: {', '.join(failed)} found faults" if failed else "lint: all clean")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
