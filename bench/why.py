"""Times `muster why` against grep on huge logs of several kinds, and measures its memory.

    python3 -m bench.why [--megabytes 1000] [--only KIND] [--samples FOLDER]

Fails if any kind takes more than 5 times as long as grep, or more than 100 MB.
"""
import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tests.harness.processes import BUILT, ROOT

MUSTER = str(BUILT / "muster")
GREP = ["grep", "-ciE", "error|fail|signal"]
MOST_TIMES_GREP = 5
MOST_MEGABYTES = 100
BLOCK_LINES = 100_000  # Far more than `muster why` caches, so repeating the block flatters nothing.

# The cause is put at the very end, and must be found, so that no reading can be skipped.
LAST_LINE = b"\nmuster: rank 3 on n4 lost its disk [filesystem]\n"

number = random.Random(1).randrange


def progress() -> str:
    return (f" step {number(10**6):7d}  t = {number(10**6) / 7:.5e}  residual error "
            f"{number(999)}e-9  writing checkpoint with {number(99)} blocks\n")


def cascade() -> str:
    host, rank = f"node{number(9999):04d}", number(10**6)
    return [f"srun: error: {host}: task {rank}: Killed\n",
            f"[{host}:{number(10**5)}] [[7,1],{rank}] mca_btl_tcp_frag_recv: readv failed: "
            "Connection reset by peer (104)\n",
            f"{host}: rank {rank} died from signal 15\n",
            f"{rank}: forrtl: error (78): process killed (SIGTERM)\n"][number(4)]


def unlike_errors() -> str:
    token = f"{number(16**12):012x}"
    return [f"ERROR: request {token} failed: no such key in table {number(16**4):x}\n",
            f"[n{token[:4]}:77:0] ucp_ep.c:1504 UCX  ERROR ep 0x{token}: Endpoint timeout\n",
            f"OSError: [Errno 28] No space left on device: '/scratch/{token}'\n"][number(3)]


def lines(make: Callable[[], str]) -> bytes:
    return "".join(make() for _ in range(BLOCK_LINES)).encode()


def kinds(samples: Path) -> dict[str, Callable[[], bytes]]:
    return {
        "ordinary output": lambda: lines(progress),
        "every line an error": lambda: lines(cascade),
        "no two errors alike": lambda: lines(unlike_errors),
        "real logs, repeated": lambda: b"".join(map(Path.read_bytes, samples.glob("*.log"))),
        "one line": lambda: lines(progress).replace(b"\n", b" "),
        "one line of errors": lambda: lines(cascade).replace(b"\n", b" "),
    }


def measure(command: list[str]) -> tuple[float, float, bytes]:
    """The best of three times in seconds, the peak memory in MB, and the output."""
    seconds = []
    for _ in range(3):
        start = time.monotonic()
        # GNU time is a small parent. A child of this process would start with its memory.
        done = subprocess.run(["time", "-f", "%M", *command], capture_output=True, check=True)
        seconds.append(time.monotonic() - start)
    return min(seconds), int(done.stderr) / 1000, done.stdout


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--only", default="", metavar="KIND")
    parser.add_argument("--samples", type=Path, default=ROOT / "tests/why/logs", metavar="FOLDER")
    options = parser.parse_args()

    missed = False
    print(f"{'log':<22}{'grep s':>8}{'why s':>8}{'ratio':>8}{'why MB':>8}")
    for kind, make_block in kinds(options.samples).items():
        if options.only not in kind:
            continue
        block = make_block()
        with tempfile.NamedTemporaryFile() as log:
            while log.tell() < options.megabytes * 10**6:
                log.write(block)
            log.write(LAST_LINE)
            log.flush()
            grep_seconds, _, _ = measure([*GREP, log.name])
            seconds, megabytes, verdict = measure([MUSTER, "why", log.name])
        assert b"lost its disk" in verdict, verdict
        ratio = seconds / grep_seconds
        missed |= ratio > MOST_TIMES_GREP or megabytes > MOST_MEGABYTES
        print(f"{kind:<22}{grep_seconds:8.2f}{seconds:8.2f}{ratio:8.1f}{megabytes:8.0f}",
              flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
