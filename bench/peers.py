"""What a user would run instead of cinecoder, on a split from protocol.py.

    python peers.py PEER SPLIT_DIR [--epochs N | --steps N] [--device cuda] [--tune]

PEER is one of:
  paper        Moussawi 2018 in plain PyTorch: dense sampled batch, dense Adam
  paper-full   the same without negative sampling (the paper's baseline)
  paper-tuned  the same mathematics as a PyTorch expert would write it: sparse encoder,
               fused Adam, bfloat16 matmuls
  als          the `implicit` package's ALS
  ease         Steck 2019, in closed form
  popularity

Prints one JSON line: training seconds, milliseconds a step, peak memory and the test metrics.
--steps times that many steps and skips the metrics. The defaults of `als` and `ease` suit data of
MovieLens 20M's size; on other data pass --tune, which picks their settings on the validation users.
On CUDA the batches are still cut on the host, so say so beside any ratio against it.
"""

import argparse
import json
import os
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # `implicit` threads by itself; PyTorch uses MKL

import numpy as np
import scipy.sparse as sp
import torch
from autoencoder import Autoencoder, count_steps_per_epoch
from implicit.cpu.als import AlternatingLeastSquares
from processes import get_peak_megabytes
from protocol import Array, Scorer, Split, evaluate

ALS_L2 = 100
EASE_L2 = 500


@dataclass
class TrainedPeer:
    score: Scorer
    ms_per_step: float | None = None


def train_paper(train: sp.csr_matrix, args: argparse.Namespace) -> TrainedPeer:
    sampling = args.peer != "paper-full"
    tuned = args.peer == "paper-tuned"
    model = Autoencoder(train.shape[1], args.device, sampling=sampling, tuned=tuned, bf16=not args.no_bf16)
    steps = args.steps or args.epochs * count_steps_per_epoch(train)
    ms_per_step = model.fit(train, steps)
    return TrainedPeer(model.score, ms_per_step)


def train_als(train: sp.csr_matrix, args: argparse.Namespace) -> TrainedPeer:
    model = AlternatingLeastSquares(args.factors, args.l2 or ALS_L2, args.alpha, random_state=0)
    model.fit(train, show_progress=False)

    def score(histories: sp.csr_matrix) -> Array:
        users = np.arange(histories.shape[0])
        user_factors = model.recalculate_user(users, histories)
        return np.asarray(user_factors @ model.item_factors.T)

    return TrainedPeer(score)


def train_ease(train: sp.csr_matrix, args: argparse.Namespace) -> TrainedPeer:
    gram = torch.from_numpy((train.T @ train).toarray())
    gram.diagonal().add_(args.l2 or EASE_L2)
    weights = torch.cholesky_inverse(torch.linalg.cholesky(gram))
    weights /= -weights.diagonal().clone()
    weights.fill_diagonal_(0)
    by_rows = np.ascontiguousarray(weights.numpy())
    return TrainedPeer(lambda histories: histories @ by_rows)


def train_popularity(train: sp.csr_matrix, args: argparse.Namespace) -> TrainedPeer:
    counts = np.asarray(train.sum(axis=0))  # [1, items]
    return TrainedPeer(lambda histories: np.repeat(counts, histories.shape[0], axis=0))


PEERS: dict[str, Callable[[sp.csr_matrix, argparse.Namespace], TrainedPeer]] = {
    "paper": train_paper,
    "paper-full": train_paper,
    "paper-tuned": train_paper,
    "als": train_als,
    "ease": train_ease,
    "popularity": train_popularity,
}
GRIDS: dict[str, list[dict[str, int]]] = {
    "ease": [{"l2": l2} for l2 in (10, 30, 100, 300, 1000)],
    "als": [
        {"factors": factors, "l2": l2, "alpha": alpha}
        for factors in (32, 128)
        for l2 in (10, 30, 100)
        for alpha in (1, 3)
    ],
}


def train_peer(settings: dict[str, int], split: Split, args: argparse.Namespace) -> TrainedPeer:
    changed = argparse.Namespace(**(vars(args) | settings))
    return PEERS[args.peer](split.train, changed)


def tune_settings(split: Split, args: argparse.Namespace) -> dict[str, int]:
    def compute_ndcg(settings: dict[str, int]) -> float:
        trained = train_peer(settings, split, args)
        return evaluate(trained.score, split, "validation")["ndcg@100"]

    return max(GRIDS[args.peer], key=compute_ndcg)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("split", type=Path)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--no-bf16", action="store_true", help="for processors without bfloat16")
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--factors", type=int, default=128)
    parser.add_argument("--alpha", type=float, default=3)
    parser.add_argument("--l2", type=float)
    args = parser.parse_args()
    if args.tune and args.peer not in GRIDS:
        parser.error(f"{args.peer} has nothing to tune")
    return args


def main() -> None:
    args = parse_arguments()
    torch.set_flush_denormal(True)
    split = Split(args.split)
    settings = tune_settings(split, args) if args.tune else {}

    start = time.perf_counter()
    trained = train_peer(settings, split, args)
    report = {
        "peer": args.peer,
        "settings": settings,
        "train_seconds": time.perf_counter() - start,
        "ms_per_step": trained.ms_per_step,
        "peak_mb": get_peak_megabytes(resource.getrusage(resource.RUSAGE_SELF)),
    }
    if not args.steps:
        report.update(evaluate(trained.score, split))
    print(json.dumps(report))


if __name__ == "__main__":
    main()
