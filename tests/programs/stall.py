"""DDP over gloo, in which rank 1 keeps the others waiting: stall.py WHERE_THEY_WAIT WHAT_IT_DOES.

Whatever it does but sleep or load lasts until the file "end" exists. Tests find lines by the words
in their comments.
"""

import os
import sys
import time

import torch
import torch.distributed as dist


class Endless(torch.utils.data.Dataset):
    def __len__(self):
        return 1

    def __getitem__(self, index):
        print("the loader has stalled", flush=True)
        time.sleep(10_000)


def hold_up(how, model):
    if how == "sleep":
        time.sleep(10_000)  # sleep
    if how == "load":
        list(torch.utils.data.DataLoader(Endless(), num_workers=1))  # load
    while how != "nothing" and not os.path.exists("end"):
        if how == "spin":
            sum(number for number in range(1_000_000))  # spin
        elif how == "multiply":
            torch.ones(300, 300).matrix_power(8)
        elif how == "save":
            torch.save([model.state_dict(), torch.ones(100_000)], "checkpoint.pt")
            time.sleep(0.3)


def step(where, model):
    if where == "backward":
        model(torch.ones(2, 4)).sum().backward()  # backward
    elif where == "all_reduce":
        dist.all_reduce(torch.ones(1))  # all_reduce
    else:
        dist.barrier()  # barrier


def main(where, how):
    dist.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4))
    for _ in range(3):
        step(where, model)
    print("under way", flush=True)
    ended = torch.zeros(1)
    while not ended:
        if dist.get_rank() == 1:
            hold_up(how, model)
        step(where, model)
        ended.fill_(os.path.exists("end"))
        dist.broadcast(ended, 1)
    dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
