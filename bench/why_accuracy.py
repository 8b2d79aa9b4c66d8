"""Scores `muster why` on labelled logs.

    why_accuracy.py FOLDER

FOLDER holds the logs and expected.tsv, whose columns are file, cause, rank and host, with "-"
where the log singles none out.
"""
import argparse
import csv
import json
import os
import subprocess
from pathlib import Path

MUSTER = Path(os.environ.get("MUSTER_BIN", Path(__file__).parents[1] / "build/bin")) / "muster"
PLACES = ("rank", "host")


def diagnose(log: Path) -> dict[str, str]:
    verdict = json.loads(subprocess.check_output([MUSTER, "why", "--json", log]))
    return {key: "-" if verdict[key] is None else str(verdict[key]) for key in ("cause", *PLACES)}


def share(title: str, count: int, total: int) -> None:
    print(f"{title:<28}{count:>4} of {total:<4}{count / max(total, 1):7.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    with open(folder / "expected.tsv", newline="") as table:
        labels = list(csv.DictReader(table, delimiter="\t"))

    right = misnamed = with_culprit = named = 0
    for label in labels:
        found = diagnose(folder / label["file"])
        right += found["cause"] == label["cause"]
        misnamed += any(found[key] not in ("-", label[key]) for key in PLACES)
        known = [key for key in PLACES if label[key] != "-"]
        with_culprit += bool(known)
        named += bool(known) and all(found[key] == label[key] for key in known)
        if any(found[key] != label[key] for key in found):
            print(f"{label['file']}: expected {' '.join(label[key] for key in found)}, "
                  f"got {' '.join(found.values())}")
    share("right cause", right, len(labels))
    share("wrong rank or host named", misnamed, len(labels))
    share("culprit named in full", named, with_culprit)


if __name__ == "__main__":
    main()
