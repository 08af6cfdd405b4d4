"""What a PyTorch expert would run on a CUDA card, on a split from protocol.py.

    python gpu_peers.py paper SPLIT_DIR [--epochs N] [--batch N] [--compile]
    python gpu_peers.py ease SPLIT_DIR

`paper` is Moussawi's recipe with nothing left on the host: the data lives on the card, the step is
one CUDA graph with bfloat16 matmuls and fused Adam, and unsampled columns are masked so that no
shape changes. That needs a byte for each user and item, so it suits MovieLens 20M's size and no larger.
`--compile` also fuses the step with torch.compile, whose time is reported apart.

Prints one JSON line: seconds of set-up and of training, milliseconds a step, the seconds that
ranking the test users takes, and the test metrics. It has never run on a card.
"""

import argparse
import json
import math
import time
from collections.abc import Callable
from pathlib import Path

import scipy.sparse as sp
import torch
import torch.nn.functional as F
from autoencoder import DROPOUT, HIDDEN, LEARNING_RATE, WEIGHT_DECAY, create_embeddings
from protocol import LIST_LENGTH, Split, compute_metrics

Scorer = Callable[[torch.Tensor], torch.Tensor]

GPU = torch.device("cuda")
TENSOR_CORE_COLUMNS = 64
EXACT_IN_FLOAT16 = 2048
STEPS_BEFORE_CAPTURE = 3
EASE_L2 = 500


def read_clock() -> float:
    torch.cuda.synchronize()
    return time.perf_counter()


def upload_dense(matrix: sp.csr_matrix) -> torch.Tensor:
    """Dense bytes, widened to a multiple of 64 columns as tensor cores like."""
    users, items = matrix.shape
    width = math.ceil(items / TENSOR_CORE_COLUMNS) * TENSOR_CORE_COLUMNS
    dense = torch.zeros(users, width, dtype=torch.uint8, device=GPU)
    rows, columns = (torch.from_numpy(indices).to(GPU).long() for indices in matrix.nonzero())
    dense[rows, columns] = 1
    return dense


class Network:
    """The paper's network, with its gradients written out."""

    def __init__(self, items: int) -> None:
        torch.manual_seed(0)
        self.encoder = create_embeddings(items, GPU)
        self.decoder = create_embeddings(items, GPU)
        self.latent_bias = torch.zeros(HIDDEN, device=GPU)
        self.item_bias = torch.zeros(items, device=GPU)
        self.weights = [self.encoder, self.decoder]
        self.biases = [self.latent_bias, self.item_bias]

    def compute_gradients(self, train: torch.Tensor, users: torch.Tensor) -> list[torch.Tensor]:
        """For the weights, and then the biases."""
        target = train[users].bfloat16()
        sizes = target.sum(1, keepdim=True, dtype=torch.float32)
        inputs = F.dropout(target * sizes.rsqrt().bfloat16(), DROPOUT)
        sums = inputs @ self.encoder.bfloat16()
        latent = torch.tanh(sums.float() + self.latent_bias)
        decoder = self.decoder.bfloat16()
        logits = F.linear(latent.bfloat16(), decoder, self.item_bias.bfloat16())

        sampled = target.amax(0)  # 1 for an item that anyone in the batch has
        d_logits = (logits.sigmoid() - target) * (sampled / len(users))
        d_sums = (d_logits @ decoder).float() * (1 - latent * latent)
        d_encoder = inputs.T @ d_sums.bfloat16()
        d_decoder = d_logits.T @ latent.bfloat16()
        return [d_encoder.float(), d_decoder.float(), d_sums.sum(0), d_logits.sum(0, dtype=torch.float32)]

    def score(self, histories: torch.Tensor) -> torch.Tensor:
        latent = torch.tanh(F.normalize(histories) @ self.encoder + self.latent_bias)
        return F.linear(latent, self.decoder, self.item_bias)


def capture_graph(step: Callable[[], None]) -> torch.cuda.CUDAGraph:
    """Records a step's launches, so that one call replays them all."""
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(STEPS_BEFORE_CAPTURE):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph


def train_paper(train: torch.Tensor, args: argparse.Namespace) -> tuple[Scorer, dict[str, float]]:
    users, items = train.shape
    if users < args.batch:
        raise SystemExit(f"--batch is more than the {users} training users")
    network = Network(items)
    # The graph reads these two by address, so they are updated in place.
    learning_rate = torch.tensor(LEARNING_RATE, device=GPU)
    batch = torch.arange(args.batch, device=GPU)
    groups = [{"params": network.weights, "weight_decay": WEIGHT_DECAY}, {"params": network.biases}]
    adam = torch.optim.Adam(groups, lr=learning_rate, fused=True, capturable=True)
    gradients = torch.compile(network.compute_gradients) if args.compile else network.compute_gradients

    def step() -> None:
        parameters = network.weights + network.biases
        for parameter, gradient in zip(parameters, gradients(train, batch), strict=True):
            parameter.grad = gradient
        adam.step()

    start = read_clock()
    graph = capture_graph(step)
    set_up_seconds = read_clock() - start

    steps_per_epoch = users // args.batch
    start = read_clock()
    for epoch in range(args.epochs):
        drops = sum(epoch >= fraction * args.epochs for fraction in (0.6, 0.8))
        learning_rate.fill_(LEARNING_RATE * 0.1**drops)
        order = torch.randperm(users, device=GPU)[: steps_per_epoch * args.batch]
        for next_users in order.view(steps_per_epoch, args.batch):
            batch.copy_(next_users)
            graph.replay()
    ms_per_step = (read_clock() - start) * 1e3 / (args.epochs * steps_per_epoch)
    return network.score, {"set_up_seconds": set_up_seconds, "ms_per_step": ms_per_step}


def train_ease(train: torch.Tensor) -> Scorer:
    items = train.shape[1]
    gram = torch.zeros(items, items, device=GPU)
    for block in train.split(EXACT_IN_FLOAT16):
        gram += block.half().T @ block.half()
    gram.diagonal().add_(EASE_L2)
    weights = torch.cholesky_inverse(torch.linalg.cholesky(gram))
    weights /= -weights.diagonal().clone()
    weights.fill_diagonal_(0)
    return lambda histories: histories @ weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", choices=["paper", "ease"])
    parser.add_argument("split", type=Path)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--batch", type=int, default=500)
    parser.add_argument("--compile", action="store_true")
    args = parser.parse_args()
    split = Split(args.split)
    _, histories, targets = split.load_heldout("test")

    start = read_clock()
    train = upload_dense(split.train)
    if args.peer == "paper":
        score, timings = train_paper(train, args)
    else:
        score = train_ease(train)
        timings = {}
    timings["train_seconds"] = read_clock() - start

    start = read_clock()
    seen = upload_dense(histories)
    scores = score(seen.float()).masked_fill_(seen.bool(), -torch.inf)
    without_padding = scores[:, : len(split.items)]
    top = without_padding.topk(LIST_LENGTH).indices.cpu().numpy()
    timings["rank_seconds"] = read_clock() - start
    print(json.dumps({"peer": args.peer, **timings, **compute_metrics(top, targets)}))


if __name__ == "__main__":
    main()
