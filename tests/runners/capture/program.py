"""A program to capture. The tests find its lines by the comments at their ends."""

import os
import sys
import threading

import torch
import torch.nn.functional as F


def step(x, table, rate):
    y = F.layer_norm(x.transpose(1, 2), [24])  # norm
    y = y + F.embedding(torch.tensor([4, 0, 2]), table)[:, None]
    y = F.max_pool2d(y[None].masked_fill(y > 9, -torch.inf), 2)[0][:, torch.tensor([1, 3])]
    F.cross_entropy(y.gather(1, torch.ones(3, 1, 12, dtype=torch.long))[:, 0], torch.tensor([11, 0, 5])).backward()
    with torch.no_grad():
        torch._foreach_add_([x, table], [x.grad, table.grad], alpha=-rate)


def infer():
    with torch.inference_mode():
        F.linear(torch.ones(2, 7), torch.ones(9, 7))  # thread


def train():
    torch.manual_seed(0)
    x, table = torch.randn(3, 24, 8, requires_grad=True), torch.randn(5, 24, requires_grad=True)
    for number in range(3):
        step(x, table, 0.01 / (number + 1))
    return x.sum().item()


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.backends.cuda.matmul.allow_tf32 = True
    print(train(), getattr(sys, "customised", None))
    torch.tensor([987654.25, 123456789]).long().neg()
    torch.eye(3).to_sparse().sin()
    thread = threading.Thread(target=infer)
    thread.start()
    thread.join()
    child = os.fork()
    torch.ones(11).cumsum(0)  # both
    if not child:
        os._exit(0)
    os.waitpid(child, 0)
    sys.exit(3)
