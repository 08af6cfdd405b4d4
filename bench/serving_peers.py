"""Peers for the work around training. Each prints the best of three timings as JSON.

    python serving_peers.py load RATINGS      # Polars: read, number the ids, group by user
    python serving_peers.py top SPLIT_DIR     # `implicit`: the top 100 from random factors, 200 wide

`top` ranks for up to 10,000 training users, as `cinecoder bench SPLIT_DIR/train.csv` does.
"""

import argparse
import json
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np

Job = Callable[[], object]

FACTORS = 200
RANKED_USERS = 10_000


def create_loading_job(path: Path) -> Job:
    import polars as pl

    def read() -> pl.DataFrame:
        if path.suffix == ".dat":
            # A separator is one letter, so "::" leaves every other column empty.
            return pl.read_csv(path, separator=":", has_header=False, columns=[0, 2, 4, 6])
        if path.suffix == ".data":
            return pl.read_csv(path, separator="\t", has_header=False)
        return pl.read_csv(path)

    def run() -> object:
        rows = read()
        user, item = rows.columns[:2]
        numbered = rows.with_columns(pl.col(user, item).rank("dense"))
        return numbered.sort(user)

    return run


def create_ranking_job(directory: Path) -> Job:
    from implicit.cpu.als import AlternatingLeastSquares
    from protocol import LIST_LENGTH, Split

    histories = Split(directory).train[:RANKED_USERS]
    users, items = histories.shape
    rng = np.random.default_rng(0)
    model = AlternatingLeastSquares(FACTORS)
    model.user_factors = rng.standard_normal((users, FACTORS), np.float32)
    model.item_factors = rng.standard_normal((items, FACTORS), np.float32)
    return lambda: model.recommend(np.arange(users), histories, N=LIST_LENGTH)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", choices=["load", "top"])
    parser.add_argument("path", type=Path)
    args = parser.parse_args()
    job = create_loading_job(args.path) if args.peer == "load" else create_ranking_job(args.path)
    timings = timeit.repeat(job, number=1, repeat=3)
    print(json.dumps({"peer": args.peer, "seconds": min(timings)}))


if __name__ == "__main__":
    main()
