"""What a practitioner would run on a split by date, from `protocol.py future`.

    python future_peers.py PEER SPLIT_DIR [--tune-on EARLIER_SPLIT_DIR] [--keep-seen]

PEER is one of:
  recent   the items most liked lately, for everyone
  again    each user's own items, by how often and how lately; it needs --keep-seen
  als      the `implicit` package's ALS, with event weights that decay by a half-life
  sasrec   a causal transformer over each user's latest items; it is slow, and --steps shortens it

Without --tune-on, each peer takes the first settings of its grid. Prints one JSON line.
"""

import argparse
import json
import os
import time
from collections.abc import Callable
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # `implicit` threads by itself; PyTorch uses MKL

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from implicit.cpu.als import AlternatingLeastSquares
from protocol import SECONDS_PER_DAY, Array, Split, compute_metrics, select_top_columns
from sasrec import SasRec, Sequences

# From a split, some users and its own settings to scores [users, items].
Peer = Callable[..., Array]
Settings = dict[str, int]

ALS_FACTORS = 64
ALS_MIN_WEIGHT = 1e-3


class TemporalSplit(Split):
    """A split, with each event's column and its age in days."""

    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        # Shuffled first, so that events of the same moment are not in the order of their ids.
        rows = pd.read_csv(directory / "train.csv").sample(frac=1, random_state=0)
        rows = rows.sort_values(["user", "time"], kind="stable")
        age = (rows.time.max() - rows.time) / SECONDS_PER_DAY
        self.events = rows.assign(column=self.items.get_indexer(rows.item), age=age)

    def to_decayed_matrix(self, users: pd.Index, half_life: float, floor: float = 0) -> sp.csr_matrix:
        """The users' histories, in which an event's weight halves every `half_life` days."""
        rows = self.events[self.events.user.isin(users)]
        weights = floor + 0.5 ** (rows.age / half_life)
        coordinates = (users.get_indexer(rows.user), rows.column)
        return sp.csr_matrix((weights.to_numpy(np.float32), coordinates), shape=(len(users), len(self.items)))


def score_trending(split: TemporalSplit, users: pd.Index, half_life: float) -> Array:
    weights = 0.5 ** (split.events.age / half_life)
    trend = np.bincount(split.events.column, weights, minlength=len(split.items))
    return np.tile(trend, (len(users), 1))


def score_repeats(split: TemporalSplit, users: pd.Index, half_life: float) -> Array:
    own = split.to_decayed_matrix(users, half_life).toarray()
    trend = score_trending(split, users, half_life=14)
    tie_break = 0.1 * trend / trend.max()
    return np.asarray(own + tie_break)


def score_als(split: TemporalSplit, users: pd.Index, half_life: float, l2: float, alpha: float) -> Array:
    all_users = pd.Index(split.events.user.unique())
    model = AlternatingLeastSquares(ALS_FACTORS, l2, alpha, random_state=0)
    model.fit(split.to_decayed_matrix(all_users, half_life, ALS_MIN_WEIGHT), show_progress=False)
    user_factors = model.user_factors[all_users.get_indexer(users)]
    return np.asarray(user_factors @ model.item_factors.T)


def score_sasrec(split: TemporalSplit, users: pd.Index, steps: int) -> Array:
    sizes = split.events.groupby("user").size()
    sequences = Sequences(split.events.column.to_numpy(), sizes.to_numpy())
    model = SasRec(len(split.items))
    model.fit(sequences, steps)
    return model.score(sequences, sizes.index.get_indexer(users))


PEERS: dict[str, Peer] = {
    "recent": score_trending,
    "again": score_repeats,
    "als": score_als,
    "sasrec": score_sasrec,
}
GRIDS: dict[str, list[Settings]] = {
    "recent": [{"half_life": days} for days in (15, 3, 7, 45, 180)],
    "again": [{"half_life": days} for days in (90, 30, 365)],
    "als": [{"half_life": days, "l2": l2, "alpha": 10} for days in (45, 180, 720) for l2 in (30, 100)],
}


def evaluate_peer(peer: Peer, split: TemporalSplit, settings: Settings, keep_seen: bool) -> dict[str, float]:
    users, histories, targets = split.load_heldout("test")
    start = time.perf_counter()
    scores = np.array(peer(split, users, **settings), np.float32)
    seconds = time.perf_counter() - start
    if not keep_seen:
        scores[histories.nonzero()] = -np.inf
    return {"train_seconds": seconds} | compute_metrics(select_top_columns(scores), targets)


def choose_settings(args: argparse.Namespace) -> Settings:
    if args.peer == "sasrec":
        return {"steps": args.steps}
    grid = GRIDS[args.peer]
    if not args.tune_on:
        return grid[0]
    earlier = TemporalSplit(args.tune_on)

    def compute_ndcg(settings: Settings) -> float:
        return evaluate_peer(PEERS[args.peer], earlier, settings, args.keep_seen)["ndcg@100"]

    return max(grid, key=compute_ndcg)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("split", type=Path)
    parser.add_argument("--tune-on", type=Path)
    parser.add_argument("--keep-seen", action="store_true")
    parser.add_argument("--steps", type=int, default=6000, help="of sasrec")
    args = parser.parse_args()
    torch.set_flush_denormal(True)
    settings = choose_settings(args)
    measurements = evaluate_peer(PEERS[args.peer], TemporalSplit(args.split), settings, args.keep_seen)
    print(json.dumps({"peer": args.peer, "settings": settings, **measurements}))


if __name__ == "__main__":
    main()
