"""A multi-node PyTorch job whose nodes share one GPU.

It checks NCCL's collectives, and then fits a line by data-parallel training.
"""

import argparse
import datetime

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

GPU = torch.device("cuda", 0)


def share_of(rank: int, count: int) -> torch.Tensor:
    return torch.arange(count, device=GPU) * (rank + 1)


def check_collectives(rank: int, ranks: int, count: int) -> None:
    shares = [share_of(other, count) for other in range(ranks)]

    total = shares[rank].clone()
    dist.all_reduce(total)
    torch.testing.assert_close(total, torch.stack(shares).sum(0))

    gathered = torch.empty(ranks * count, dtype=torch.int64, device=GPU)
    dist.all_gather_into_tensor(gathered, shares[rank])
    torch.testing.assert_close(gathered, torch.cat(shares))

    received = torch.empty_like(shares[rank])
    ring = [
        dist.P2POp(dist.isend, shares[rank], (rank + 1) % ranks),
        dist.P2POp(dist.irecv, received, (rank - 1) % ranks),
    ]
    for request in dist.batch_isend_irecv(ring):
        request.wait()
    torch.testing.assert_close(received, shares[rank - 1])


def train(rank: int, steps: int) -> float:
    torch.manual_seed(0)
    truth = torch.randn(64, 1, device=GPU)
    model = DistributedDataParallel(torch.nn.Linear(64, 1).to(GPU))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
    torch.manual_seed(1 + rank)
    for _ in range(steps):
        inputs = torch.randn(256, 64, device=GPU)
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(inputs), inputs @ truth).backward()
        optimizer.step()
        torch.cuda.synchronize()
    return float((model.module.weight.detach().T - truth).abs().max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=40)
    steps = parser.parse_args().steps

    dist.init_process_group("nccl", device_id=GPU, timeout=datetime.timedelta(seconds=60))
    rank, ranks = dist.get_rank(), dist.get_world_size()
    for count in (1, 1000, 100_000, 4_000_000):
        check_collectives(rank, ranks, count)
    print(f"rank {rank} of {ranks}: collectives are correct", flush=True)
    print(f"rank {rank} of {ranks}: weights are within {train(rank, steps):.0e}", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
