"""Python's frames in stacks, and ranks that wait in a stand-in for NCCL."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.harness.jobs import NOBODY, report
from tests.harness.processes import BUILT, ROOT, Process, wait_until
from tests.run.launching import await_hangs, culprit, run_here

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64")


def script(text):
    Path("job.py").write_text(text)
    return [sys.executable, "job.py"]


def stacks_of(job, *as_user):
    return json.loads(Process([*as_user, "muster", "stacks", "--json", job.pid]).check().out)


def test_a_crash_is_put_at_the_users_line_in_the_thread_that_crashed():
    run_here(*script("""import ctypes, threading
def peek():
    ctypes.string_at(0)
threading.Thread(target=peek).start()
""")).wait()
    assert report()["summary"].endswith("in peek at job.py:3")
    assert "string_at at ctypes/__init__.py:" in str(report()["stack"])
    assert "PyEval" not in str(report()["stack"])


def test_a_crash_in_the_users_own_extension_is_put_there():
    Path("own.c").write_text("void poke(int* at) {\n  *at = 1;\n}\n")
    Process(["gcc", "-g", "-shared", "-fPIC", "own.c", "-o", "own.so"]).check()
    run_here(*script("import ctypes\nctypes.CDLL('./own.so').poke(None)\n")).wait()
    assert report()["summary"].endswith("in poke at own.c:2")
    assert report()["stack"][-1].endswith("<module> at job.py:2")


def test_a_hang_under_mpi4py_names_both_lines():
    run_here("-n", 3, "--hang-after", "3s", *script("""import time
from mpi4py import MPI
def load():
    time.sleep(1000)
if MPI.COMM_WORLD.rank == 1:
    load()
MPI.COMM_WORLD.Barrier()
""")).wait()
    assert culprit()[:2] == ("hang", 1)
    assert report()["summary"].endswith("which is idle in load at job.py:4")
    assert [line["text"] for line in report()["evidence"]] == [
        "ranks 0,2 are in MPI_Barrier, called from <module> at job.py:7"]


def test_an_ordinary_user_sees_the_main_process_and_it_feels_nothing(as_root):
    program = script("""import os, signal, time
def woken(number, frame):
    os._exit(9)
for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM}:
    signal.signal(number, woken)
if os.fork() == 0:
    time.sleep(1000)
reader, writer = os.pipe()
print("ready", flush=True)
os.write(writer, bytes(1 << 20))
os._exit(8)
""")
    job = Process([*NOBODY, "muster", "run", "sh", "-c", '"$@" | tee log', "sh", *program])
    job.await_output("ready")
    for _ in range(3):
        wait_until(lambda: "<module> at job.py:10" in str(stacks_of(job, *NOBODY)))
    job.popen.terminate()
    assert job.wait().code == 143


def test_a_rank_that_computes_is_seen_again_and_again_and_is_unharmed():
    job = run_here(*script("""import os
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
print("ready", flush=True)
while not os.path.exists("end"): assert fib(20) == 6765
""")).await_output("ready")
    seen = [stacks_of(job)[0]["stack"][-1] for _ in range(10)]
    Path("end").touch()
    job.check()
    # A look may fall on the instant at which the interpreter is linking in a frame.
    assert sum(line.endswith("<module> at job.py:4") for line in seen) >= 8, seen


def test_where_frames_cannot_be_read_the_stack_says_what_to_try():
    shutil.copytree(BUILT, "bin", symlinks=True, copy_function=os.symlink,
                    ignore=shutil.ignore_patterns("muster-traceback"))
    for program in ("muster", "muster-shepherd", "muster-stack"):
        Path("bin", program).unlink()
        shutil.copy(BUILT / program, "bin")
    job = Process(["bin/muster", "run", *script("import ctypes\nctypes.string_at(0)\n")]).wait()
    assert job.code == 139 and "no Python frames: try py-spy" in job.err


@pytest.fixture
def on_fake_gpus():
    for source, library in (("fake_nccl.c", "libnccl.so"), ("fake_cuda.c", "libcudart.so")):
        Process(["gcc", "-O1", "-shared", "-fPIC", ROOT / "tests/programs" / source, "-o",
                 library]).check()
    return script("""import ctypes, os, sys, time
nccl = ctypes.CDLL("./libnccl.so", ctypes.RTLD_GLOBAL)
cuda = ctypes.CDLL("./libcudart.so")
if sys.argv[1] != "alone":
    nccl.ncclCommInitRank()
print("ready", flush=True)
while not os.path.exists("end"):
    if os.environ["MUSTER_RANK"] == "1" and sys.argv[1] != "kernel":
        time.sleep(0.2 if sys.argv[1] == "slow" else 1000)
    if sys.argv[1] != "kernel":
        nccl.ncclAllReduce()
    cuda.cudaStreamSynchronize()
""")


def test_ranks_that_spin_in_cuda_wait_for_the_one_that_never_called_nccl(on_fake_gpus):
    run_here("-n", 3, "--hang-after", "2s", *on_fake_gpus, "stuck").wait()
    assert culprit()[:2] == ("hang", 1) and report()["summary"].endswith("<module> at job.py:9")
    assert [line["text"] for line in report()["evidence"]] == [
        "ranks 0,2 are in cudaStreamSynchronize, called from <module> at job.py:12"]


@pytest.mark.parametrize("mode", ["slow", "alone"])
def test_cuda_is_work_if_it_returns_or_there_is_no_nccl(on_fake_gpus, mode):
    job = run_here("-n", 2, "--hang-after", "2s", *on_fake_gpus, mode).await_output("ready", 2)
    await_hangs(4)
    assert job.code is None, job
    job.popen.terminate()
    job.wait()


def test_a_long_kernel_beside_nccl_gets_only_a_warning(on_fake_gpus):
    job = run_here("-n", 2, "--hang-after", "2s", *on_fake_gpus, "kernel")
    wait_until(lambda: "waits for its GPU" in job.err or job.code is not None)
    assert "the job goes on" in job.err and job.code is None, job
    job.popen.terminate()
    job.wait()
