"""Runs the cases without Muster, under Open MPI's mpirun, and keeps the ends of their logs.

    python3 -m tests.applications.record [--into FOLDER] [--half HALF] [PROGRAM or CASE...]
"""

import argparse
import os
import re
import socket
import sys
import tempfile
from pathlib import Path

from tests.applications.cases import ONE_THREAD, SCRIPT, all_cases
from tests.harness.libraries import QUICK_TRANSPORTS
from tests.harness.processes import ROOT, Process

KEPT_LINES = 150
ENVIRONMENT = {
    **ONE_THREAD, **QUICK_TRANSPORTS, "LAUNCH": "mpirun.openmpi", "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1"}


def neutral(text, folder):
    text = text.replace(str(folder), "/home/user/run").replace(str(folder.parent), "/home/user")
    text = text.replace("mpirun.openmpi", "mpirun").replace(os.uname().release, "6.1.0")
    return re.sub(rf"(?<![\w.-]){re.escape(socket.gethostname())}(?![\w-])", "n1", text)


def run(case, folder):
    """Gives what a batch log would hold, and how the run differs from its description."""
    case.lay_out(folder)
    output = folder.parent / "batch.out"
    with output.open("ab") as file:
        code = Process([f"./{SCRIPT}"], {**ENVIRONMENT, "PWD": folder, "HOME": folder.parent},
                       cwd=folder, stdout=file, stderr=file).wait().code
    text = "".join(path.read_text(errors="replace").removesuffix("\n") + "\n"
                   for path in [output, *case.redirected(folder)] if path.stat().st_size)
    fault = ""
    if (code == 0) != (case.cause == "none"):
        fault = f"it exited with {code}"
    elif code and not (case.words and case.is_explained_under(folder.parent)):
        fault = "it did not write its words"
    lines = neutral(text, folder).split("\n")
    return "\n".join(lines[-KEPT_LINES - 1:]), fault


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PROGRAM or CASE")
    parser.add_argument("--into", type=Path, default=ROOT / "tests/why/applications",
                        metavar="FOLDER")
    parser.add_argument("--half", choices=["development", "held-out"])
    options = parser.parse_args()
    cases = all_cases()
    if unknown := set(options.names) - {name for c in cases for name in (c.program, str(c))}:
        parser.error(f"no such program or case: {', '.join(sorted(unknown))}")
    os.makedirs(options.into, exist_ok=True)
    table = options.into / "expected.tsv"
    old_rows = table.read_text().splitlines()[1:] if table.exists() else []
    rows = dict(row.split("\t", 1) for row in old_rows)
    status = 0
    for case in cases:
        if options.half not in (None, case.half):
            continue
        if options.names and not {case.program, str(case)} & set(options.names):
            continue
        with tempfile.TemporaryDirectory(prefix="", dir="/tmp") as home:
            log, fault = run(case, Path(home, "run"))
        if fault:
            print(f"{case}: {fault}", file=sys.stderr)
            status = 1
        (options.into / f"{case}.log").write_text(log)
        keyline = case.words if case.words and case.is_explained_by(log) else "-"
        rows[f"{case}.log"] = f"{case.cause}\t-\t-\t{keyline}"
        table.write_text("file\tcause\trank\thost\tkeyline\n" +
                         "".join(f"{file}\t{row}\n" for file, row in sorted(rows.items())))
    return status


if __name__ == "__main__":
    sys.exit(main())
