"""Rating prediction: its splits, peers and evaluation. `train.csv` and `test.csv` have user,item,rating.

    python ratings_peers.py split RATINGS OUT_DIR [--before DAY]    # random 90/10, or by date
    python ratings_peers.py PEER SPLIT_DIR [--epochs N]
    python ratings_peers.py score SPLIT_DIR --predictions FILE      # columns user,item,prediction

PEER is one of:
  deep   Alhadlaq and Kunna 2018 in plain PyTorch: [128, 256, 256], SELU, dropout 0.2
  bias   global mean plus damped item and user offsets

Test ratings of users or items that training never saw are dropped. Prints one JSON line with the
test RMSE, pooled over ratings, with predictions clipped to the scale. `deep` keeps its last epoch.
"""

import argparse
import itertools
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from protocol import PAIR, USERS_PER_BLOCK, Array, read_ratings

TEST_FRACTION = 0.1
DAMPING = 10
HIDDEN = [128, 256, 256, 256, 128]
ENCODER_LAYERS = 3
DROPOUT = 0.2
BATCH = 32


def write_split(ratings: Path, out: Path, seed: int, before: str | None) -> None:
    rows = read_ratings(ratings)
    if before:
        is_target = rows.time >= pd.Timestamp(before).timestamp()
    else:
        is_target = np.random.default_rng(seed).random(len(rows)) < TEST_FRACTION
    rows = rows[["user", "item", "rating"]]
    train = rows[~is_target]
    test = rows[is_target]
    test = test[test.user.isin(train.user.unique()) & test.item.isin(train.item.unique())]
    if test.empty:
        raise SystemExit("no test rating has a user and an item that training has too")
    out.mkdir(parents=True, exist_ok=True)
    train.to_csv(out / "train.csv", index=False)
    test.to_csv(out / "test.csv", index=False)


def predict_bias(train: pd.DataFrame, test: pd.DataFrame) -> Array:
    mean = train.rating.mean()
    residuals = train.rating - mean
    predicted = mean
    for side in ("item", "user"):
        groups = residuals.groupby(train[side])
        offsets = groups.sum() / (groups.size() + DAMPING)
        residuals = residuals - train[side].map(offsets)
        predicted = predicted + test[side].map(offsets)
    return np.asarray(predicted)


def create_network(items: int) -> torch.nn.Sequential:
    network = torch.nn.Sequential()
    widths = [items, *HIDDEN, items]
    for depth, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
        layer = torch.nn.Linear(inputs, outputs)
        torch.nn.init.xavier_uniform_(layer.weight)
        torch.nn.init.zeros_(layer.bias)
        network.extend([layer, torch.nn.SELU()])
        if depth < ENCODER_LAYERS:
            network.append(torch.nn.Dropout(DROPOUT))
    return network


def fit(network: torch.nn.Sequential, ratings: sp.csr_matrix, epochs: int) -> None:
    sgd = torch.optim.SGD(network.parameters(), lr=0.005, momentum=0.9)
    for _ in range(epochs):
        for users in torch.randperm(ratings.shape[0]).split(BATCH):
            given = torch.from_numpy(ratings[users.numpy()].toarray())
            rated = given > 0
            errors = (network(given) - given) * rated
            loss = errors.square().sum() / rated.sum()
            sgd.zero_grad()
            loss.backward()
            sgd.step()


def predict_deep(train: pd.DataFrame, test: pd.DataFrame, epochs: int) -> Array:
    torch.manual_seed(0)
    users = pd.Index(train.user.unique())
    items = pd.Index(train.item.unique())
    coordinates = (users.get_indexer(train.user), items.get_indexer(train.item))
    ratings = sp.csr_matrix((train.rating.to_numpy(np.float32), coordinates))
    network = create_network(len(items))
    fit(network, ratings, epochs)

    network.eval()
    rows = users.get_indexer(test.user)
    columns = items.get_indexer(test.item)
    predicted = np.empty(len(test))
    for start in range(0, len(users), USERS_PER_BLOCK):
        end = start + USERS_PER_BLOCK
        with torch.no_grad():
            stars = network(torch.from_numpy(ratings[start:end].toarray())).numpy()
        in_block = (start <= rows) & (rows < end)
        predicted[in_block] = stars[rows[in_block] - start, columns[in_block]]
    return predicted


def read_predictions(path: Path, test: pd.DataFrame) -> Array:
    """The file's predictions, in the order of the test ratings."""
    predicted = test.merge(pd.read_csv(path), how="left", on=PAIR).prediction
    missing = predicted.isna().sum()
    if missing:
        raise SystemExit(f"{missing} test ratings have no prediction")
    return np.asarray(predicted)


def compute_rmse(predicted: Array, train: pd.DataFrame, test: pd.DataFrame) -> float:
    clipped = predicted.clip(train.rating.min(), train.rating.max())
    errors = clipped - test.rating.to_numpy()
    return float(np.sqrt(np.mean(errors**2)))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    split = commands.add_parser("split")
    split.add_argument("ratings", type=Path)
    split.add_argument("out", type=Path)
    split.add_argument("--seed", type=int, default=0)
    split.add_argument("--before", help="first day of the test period, as 2015-01-01")
    evaluators = {name: commands.add_parser(name) for name in ("bias", "deep", "score")}
    for command in evaluators.values():
        command.add_argument("split", type=Path)
    evaluators["deep"].add_argument("--epochs", type=int, default=100)
    evaluators["score"].add_argument("--predictions", type=Path, required=True)
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    if args.command == "split":
        write_split(args.ratings, args.out, args.seed, args.before)
        return
    train = pd.read_csv(args.split / "train.csv")
    test = pd.read_csv(args.split / "test.csv")
    start = time.perf_counter()
    if args.command == "bias":
        predicted = predict_bias(train, test)
    elif args.command == "deep":
        predicted = predict_deep(train, test, args.epochs)
    else:
        predicted = read_predictions(args.predictions, test)
    seconds = time.perf_counter() - start
    error = compute_rmse(predicted, train, test)
    print(json.dumps({"peer": args.command, "seconds": seconds, "rmse": round(error, 4)}))


if __name__ == "__main__":
    main()
