"""Trains a small network with PyTorch's DDP over gloo. It knows nothing of its launcher.

Rank 0 prints each step, saves checkpoint.pt every ten, and ends with a digest of the weights.
A fault strikes only in a run that did not resume from a checkpoint.
"""

import argparse
import ctypes
import hashlib
import os
import socket
import time

import torch
import torch.distributed as dist
from torch.distributed.elastic.multiprocessing.errors import record

CHECKPOINT = "checkpoint.pt"


def load_batch(step, fault):
    if fault == "hang":
        time.sleep(10_000)
    elif fault == "raise":
        raise ValueError(f"batch {step} has no labels")
    elif fault == "crash":
        ctypes.string_at(0)
    elif fault == "gpu":
        raise RuntimeError("CUDA error: uncorrectable ECC error encountered")
    generator = torch.Generator().manual_seed(step * 1000 + dist.get_rank())
    inputs = torch.randn(16, 8, generator=generator)
    return inputs, inputs.sum(dim=1, keepdim=True).sin()


def keep_talking():
    """Gives a test all the time that it needs to break a host in the midst of collectives."""
    while True:
        dist.all_reduce(torch.zeros(1))
        time.sleep(0.05)


def save(step, model, optimiser):
    torch.save({"step": step, "model": model.state_dict(), "optimiser": optimiser.state_dict()},
               f"{CHECKPOINT}.part")
    os.replace(f"{CHECKPOINT}.part", CHECKPOINT)


def resume(model, optimiser):
    if not os.path.exists(CHECKPOINT):
        return 0
    saved = torch.load(CHECKPOINT)
    model.load_state_dict(saved["model"])
    optimiser.load_state_dict(saved["optimiser"])
    return saved["step"]


def say(text):
    if dist.get_rank() == 0:
        print(text, flush=True)


def train(options):
    torch.manual_seed(1)
    model = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1))
    optimiser = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    done = resume(model, optimiser)
    # Otherwise DDP reorders its buckets after the first step, which changes how sums are rounded.
    parallel = torch.nn.parallel.DistributedDataParallel(model, find_unused_parameters=True)
    say(f"{dist.get_world_size()} ranks start after step {done}")
    for step in range(done + 1, options.steps + 1):
        fault = options.fault if done == 0 and step == options.at else None
        if fault == "wait":
            say("waiting for a fault")
            keep_talking()
        inputs, targets = load_batch(step, fault if dist.get_rank() == options.rank else None)
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(parallel(inputs), targets).backward()
        optimiser.step()
        say(f"step {step}")
        if step % 10 == 0 and dist.get_rank() == 0:
            save(step, model, optimiser)
    weights = torch.nn.utils.parameters_to_vector(model.parameters()).tolist()
    say(f"weights {hashlib.sha256(repr(weights).encode()).hexdigest()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--fault", choices=["wait", "hang", "raise", "crash", "gpu"])
    parser.add_argument("--at", type=int, default=25, help="the step of the fault")
    parser.add_argument("--rank", type=int, default=1, help="the rank of the fault")
    options = parser.parse_args()
    dist.init_process_group("gloo")
    print(f"rank {dist.get_rank()} on {socket.gethostname()} pid {os.getpid()}", flush=True)
    train(options)
    dist.destroy_process_group()


if __name__ == "__main__":
    (record(main) if os.environ.get("TRAIN_RECORDS_ERRORS") else main)()
