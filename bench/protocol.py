"""The splits for ranking, and the evaluation of ranked lists (Liang et al. 2018).

It shares no code with cinecoder, so that it can check cinecoder. A split is a directory of `user,item`
CSV files with the data set's own ids: train, {validation,test}_{input,target}.

    python protocol.py split RATINGS OUT_DIR [--seed N]    # ratings.csv, ratings.dat or u.data
    python protocol.py fixed GOWALLA_DIR OUT_DIR           # LightGCN's own split; no validation
    python protocol.py future RATINGS OUT_DIR --from DAY [--days 180] [--keep-seen]
    python protocol.py last-day RATINGS
    python protocol.py score SPLIT_DIR LISTS.csv [--on validation]

`split` gives validation and test 15% of the users each, at most 10,000, unless --heldout says otherwise.
`future` trains on the past and asks for the likes of the days from DAY on; it also reads UCI's Online
Retail as retail.csv. It has no validation part: for one, make a second split that ends where the first
begins. Lists have the columns user,item: 100 rows a user, best first.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
import scipy.sparse as sp

Array = npt.NDArray[Any]
# From histories [users, items] to scores [users, items].
Scorer = Callable[[sp.csr_matrix], Array]

LIST_LENGTH = 100
LIKE_FROM_STARS = 4
MIN_LIKES = 5
LIKES_PER_TARGET = 5
HELDOUT_PERCENT = 15
MAX_HELDOUT_USERS = 10_000
SECONDS_PER_DAY = 86_400
USERS_PER_BLOCK = 1000
PAIR = ["user", "item"]


def read_ratings(path: Path) -> pd.DataFrame:
    """Any MovieLens ratings file, as `user,item,rating,time`."""
    if path.suffix == ".dat":
        # pandas is fast only with one-letter separators, so "::" leaves every other column empty.
        rows = pd.read_csv(path, sep=":", header=None).iloc[:, ::2]
    elif path.suffix == ".data":
        rows = pd.read_csv(path, sep="\t", header=None)
    else:
        rows = pd.read_csv(path)
    names = ["user", "item", "rating", "time"]
    return rows.set_axis(names[: rows.shape[1]], axis=1)


def read_likes(path: Path) -> pd.DataFrame:
    """`user,item,time`: ratings in the top fifth of their scale, or every purchase in retail.csv."""
    if path.name == "retail.csv":
        rows = pd.read_csv(path).query("Quantity > 0").dropna(subset="CustomerID")
        since_1970 = pd.to_datetime(rows.InvoiceDate) - pd.Timestamp(0)
        seconds = since_1970 // pd.Timedelta(seconds=1)
        return pd.DataFrame({"user": rows.CustomerID.astype(int), "item": rows.StockCode, "time": seconds})
    rows = read_ratings(path)
    liked = rows.rating >= 0.8 * rows.rating.max()
    return rows.loc[liked, ["user", "item", "time"]]


def find_last_day(source: Path) -> str:
    """The day of the last like, as 2015-03-31."""
    last = pd.Timestamp(read_likes(source).time.max(), unit="s")
    return str(last.date())


def count_likes_by_user(rows: pd.DataFrame) -> pd.Series:
    """For each row, how many rows its user has."""
    return rows.groupby("user").item.transform("size")


def write_split(ratings: Path, out: Path, heldout: int | None, seed: int) -> None:
    """Holds out whole users, who show four fifths of their likes."""
    rows = read_ratings(ratings)
    likes = rows.loc[rows.rating >= LIKE_FROM_STARS, PAIR]
    likes = likes[count_likes_by_user(likes) >= MIN_LIKES]

    rng = np.random.default_rng(seed)
    users = rng.permutation(np.unique(likes.user))
    heldout = heldout or min(MAX_HELDOUT_USERS, len(users) * HELDOUT_PERCENT // 100)
    training_users = users[: -2 * heldout]
    groups = {"validation": users[-2 * heldout : -heldout], "test": users[-heldout:]}

    train = likes[likes.user.isin(training_users)]
    out.mkdir(parents=True, exist_ok=True)
    train.to_csv(out / "train.csv", index=False)
    for name, group in groups.items():
        part = likes[likes.user.isin(group) & likes.item.isin(train.item.unique())]
        shuffled = part.iloc[rng.permutation(len(part))]
        part = shuffled.sort_values("user", kind="stable")
        position = part.groupby("user").cumcount()
        is_target = position < count_likes_by_user(part) // LIKES_PER_TARGET
        part[~is_target].to_csv(out / f"{name}_input.csv", index=False)
        part[is_target].to_csv(out / f"{name}_target.csv", index=False)


def write_fixed_split(directory: Path, out: Path) -> None:
    """Converts train.txt and test.txt, which have a user and their items on each line."""
    out.mkdir(parents=True, exist_ok=True)
    sources = {"train": "train.txt", "test_input": "train.txt", "test_target": "test.txt"}
    for name, source in sources.items():
        pairs = ["user,item\n"]
        for line in (directory / source).read_text().splitlines():
            user, *items = line.split()
            pairs.extend(f"{user},{item}\n" for item in items)
        (out / f"{name}.csv").write_text("".join(pairs))


def write_future_split(source: Path, out: Path, day: str, days: int, keep_seen: bool) -> None:
    """Events before `day` train, repeats included. Known users' later ones, of known items, are targets."""
    likes = read_likes(source)
    start = pd.Timestamp(day).timestamp()
    end = start + days * SECONDS_PER_DAY
    train = likes[likes.time < start]
    later = likes[likes.time.between(start, end, inclusive="left")]
    known = later.user.isin(train.user.unique()) & later.item.isin(train.item.unique())
    target = later.loc[known, PAIR]
    if not keep_seen:
        past_pairs = pd.MultiIndex.from_frame(train[PAIR])
        repeated = pd.MultiIndex.from_frame(target).isin(past_pairs)
        target = target[~repeated]
    if target.empty:
        raise SystemExit(f"no user has likes both before {day} and in the {days} days from it")

    histories = train[train.user.isin(target.user.unique())]
    out.mkdir(parents=True, exist_ok=True)
    train.to_csv(out / "train.csv", index=False)
    histories.to_csv(out / "test_input.csv", index=False)
    target.drop_duplicates().to_csv(out / "test_target.csv", index=False)


class Split:
    """A split directory as sparse matrices over the training catalogue."""

    def __init__(self, directory: Path) -> None:
        rows = pd.read_csv(directory / "train.csv")
        users = pd.Index(np.unique(rows.user))
        self.directory = directory
        self.items = pd.Index(np.unique(rows.item))
        self.train = self.to_matrix(rows, users)

    def to_matrix(self, rows: pd.DataFrame, users: pd.Index) -> sp.csr_matrix:
        rows = rows[rows.user.isin(users)]
        coordinates = (users.get_indexer(rows.user), self.items.get_indexer(rows.item))
        ones = np.ones(len(rows), np.float32)
        return sp.csr_matrix((ones, coordinates), shape=(len(users), len(self.items)))

    def load_heldout(self, part: str) -> tuple[pd.Index, sp.csr_matrix, sp.csr_matrix]:
        """Users who have something to predict, their histories and their targets."""
        histories = pd.read_csv(self.directory / f"{part}_input.csv")
        targets = pd.read_csv(self.directory / f"{part}_target.csv")
        users = pd.Index(np.unique(targets.user))
        return users, self.to_matrix(histories, users), self.to_matrix(targets, users)


def compute_metrics(top: Array, targets: sp.csr_matrix) -> dict[str, float]:
    """Means over users. `top` holds 100 columns a user, best first; -1 is an item that training lacks."""
    rows = np.repeat(np.arange(len(top)), LIST_LENGTH)
    columns = top.clip(min=0).ravel()
    is_target = np.asarray(targets[rows, columns]).reshape(top.shape)
    hits = is_target * (top >= 0)  # [users, 100]
    count = np.diff(targets.indptr)  # [users]

    ranks = np.arange(1, LIST_LENGTH + 1)
    discount = 1 / np.log2(ranks + 1)
    ideal_gain = np.cumsum(discount)[np.minimum(count, LIST_LENGTH) - 1]
    by_user = {
        "recall@20": hits[:, :20].sum(axis=1) / np.minimum(count, 20),
        "recall@50": hits[:, :50].sum(axis=1) / np.minimum(count, 50),
        "recall@20 of all targets": hits[:, :20].sum(axis=1) / count,
        "ndcg@100": hits @ discount / ideal_gain,
    }
    return {name: round(float(values.mean()), 4) for name, values in by_user.items()}


def select_top_columns(scores: Array) -> Array:
    """The 100 columns of each row that score highest, best first."""
    import torch  # Here, so that splitting and scoring a file do not need it.

    best = torch.from_numpy(scores).topk(LIST_LENGTH)
    return np.asarray(best.indices)


def evaluate(score: Scorer, split: Split, part: str = "test") -> dict[str, float]:
    """Evaluates a function: it ranks the whole catalogue less each user's history."""
    users, histories, targets = split.load_heldout(part)
    tops = []
    for start in range(0, len(users), USERS_PER_BLOCK):
        block = histories[start : start + USERS_PER_BLOCK]
        scores = np.array(score(block), np.float32)
        scores[block.nonzero()] = -np.inf
        tops.append(select_top_columns(scores))
    return compute_metrics(np.vstack(tops), targets)


def score_file(split: Split, path: Path, part: str) -> dict[str, float]:
    """Evaluates a file of lists."""
    users, _, targets = split.load_heldout(part)
    rows = pd.read_csv(path).drop_duplicates(PAIR)
    rows = rows.assign(position=rows.groupby("user").cumcount())
    rows = rows[rows.user.isin(users) & (rows.position < LIST_LENGTH)]
    if len(rows) < LIST_LENGTH * len(users):
        raise SystemExit(f"expected {LIST_LENGTH} items for each of {len(users)} users, got {len(rows)} rows")
    top = np.full((len(users), LIST_LENGTH), -1)
    top[users.get_indexer(rows.user), rows.position] = split.items.get_indexer(rows.item)
    return compute_metrics(top, targets)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    split = commands.add_parser("split")
    fixed = commands.add_parser("fixed")
    future = commands.add_parser("future")
    for command in (split, fixed, future):
        command.add_argument("source", type=Path)
        command.add_argument("out", type=Path)
    split.add_argument("--heldout", type=int, help="users for validation, and as many for test")
    split.add_argument("--seed", type=int, default=98765)
    future.add_argument("--from", dest="day", required=True, help="first day of the test period")
    future.add_argument("--days", type=int, default=180)
    future.add_argument("--keep-seen", action="store_true", help="a repeat of a past item is a target too")
    commands.add_parser("last-day").add_argument("source", type=Path)
    score = commands.add_parser("score")
    score.add_argument("split", type=Path)
    score.add_argument("lists", type=Path)
    score.add_argument("--on", choices=["validation", "test"], default="test")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    if args.command == "split":
        write_split(args.source, args.out, args.heldout, args.seed)
    elif args.command == "fixed":
        write_fixed_split(args.source, args.out)
    elif args.command == "future":
        write_future_split(args.source, args.out, args.day, args.days, args.keep_seen)
    elif args.command == "last-day":
        print(find_last_day(args.source))
    else:
        scores = score_file(Split(args.split), args.lists, args.on)
        print(json.dumps(scores))


if __name__ == "__main__":
    main()
