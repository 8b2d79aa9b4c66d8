"""Scores `muster why` on labelled logs.

    python3 -m bench.why_accuracy FOLDER

FOLDER holds the logs and expected.tsv, whose columns are file, cause, rank and host, with "-"
where the log singles none out. A column keyline may give words that the verdict must quote.
"""
import argparse
import csv
import json
import subprocess
import sys
from pathlib import Path

from bench.measure import Targets
from tests.harness.processes import BUILT

MUSTER = BUILT / "muster"
PLACES = ("rank", "host")
MOST_LINES = 30


def diagnose(log: Path) -> dict[str, str]:
    verdict = json.loads(subprocess.check_output([MUSTER, "why", "--json", log]))
    return {key: "-" if verdict[key] is None else str(verdict[key]) for key in ("cause", *PLACES)}


def quotes(log: Path, words: str) -> bool:
    text = subprocess.check_output([MUSTER, "why", log], text=True)
    return text.count("\n") <= MOST_LINES and " ".join(words.split()) in " ".join(text.split())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    with open(folder / "expected.tsv", newline="") as table:
        labels = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))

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
    targets = Targets()
    targets.at_least("right cause", right, len(labels), 0.85, "logs")
    if keyed := [label for label in labels if label.get("keyline", "-") != "-"]:
        quoted = sum(quotes(folder / label["file"], label["keyline"]) for label in keyed)
        targets.at_least("key line quoted", quoted, len(keyed), 0.9, "logs")
    targets.at_most("wrong rank or host named", misnamed, len(labels), 0.02, "logs")
    targets.at_least("culprit named in full", named, with_culprit, 0.8, "logs")
    return targets.exit_code


if __name__ == "__main__":
    sys.exit(main())
