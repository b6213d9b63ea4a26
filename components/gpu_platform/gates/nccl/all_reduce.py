"""What each rank runs, under torchrun. It is sent to the pod as text, and prints the table of NVIDIA's nccl-tests."""

import os
import time

LARGEST = 8 * 2**30
ROUNDS = 10


def main() -> None:
    import torch
    import torch.distributed as group

    local = int(os.environ["LOCAL_RANK"])
    torch.cuda.set_device(local)
    group.init_process_group("nccl")
    rank, ranks = group.get_rank(), group.get_world_size()
    # All ranks must agree on the size, and the smallest GPU decides it.
    memory = torch.tensor([torch.cuda.get_device_properties(local).total_memory], device="cuda")
    group.all_reduce(memory, op=group.ReduceOp.MIN)
    size = min(LARGEST, 2 ** (int(memory.item()) // 8).bit_length() // 2)

    data = torch.full((size // 4,), rank + 1.0, device="cuda")
    group.all_reduce(data)
    wrong = sum(torch.count_nonzero(chunk != ranks * (ranks + 1) / 2) for chunk in data.split(2**26))
    group.all_reduce(wrong)

    data.zero_()
    group.all_reduce(data)
    torch.cuda.synchronize()
    began = time.perf_counter()
    for _ in range(ROUNDS):
        group.all_reduce(data)
    torch.cuda.synchronize()
    seconds = (time.perf_counter() - began) / ROUNDS

    speed = size / seconds / 1e9
    bus = speed * 2 * (ranks - 1) / ranks
    if local == 0:
        print("\n# size count type redop root time algbw busbw #wrong")
        print(f"{size} {size // 4} float sum -1 {seconds * 1e6:.1f} {speed:.2f} {bus:.2f} {int(wrong)}")
        print(f"# Out of bounds values : {int(wrong)} {'FAILED' if wrong else 'OK'}", flush=True)
    group.destroy_process_group()


if __name__ == "__main__":
    main()
