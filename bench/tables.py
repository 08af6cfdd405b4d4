"""Measures cinecoder and its peers on a MovieLens set, and prints the tables of docs/performance.md.

    python bench/tables.py ml-20m/ratings.csv --cinecoder target/release/cinecoder

The systems run one after the other; keep the machine otherwise idle. Markdown goes to standard output,
and each command to standard error. If a system fails, its cells say so, the others still run, and the
exit status is 1.
"""

import argparse
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable
from datetime import date
from pathlib import Path

from markdown_table import FAILED, Row, append_ratio, format_cell, format_table
from processes import CommandError, Measurements
from systems import Systems

# Each system's name for --systems, and its name in a table.
LABELS = {
    "popularity": "Popularity",
    "als": "`implicit` ALS",
    "torch-ease": "EASE in PyTorch",
    "ease": "`ease`",
    "paper": "`paper`",
    "fast": "`fast`",
    "best": "`best`",
    "biases": "Biases alone",
    "torch-ratings": "The paper's network in PyTorch",
    "ratings-paper": "`ratings-paper`",
    "ratings": "`ratings`",
    "torch-tuned": "Tuned PyTorch",
    "torch-plain": "Plain PyTorch",
    "polars": "Polars, without titles",
    "implicit": "`implicit`",
    "trending": "Trending",
    "fading-als": "ALS with fading events",
    "sasrec": "SASRec",
    "fast-ignore-time": "`fast --ignore-time`",
}
ONLY_ON_REQUEST = {"sasrec"}
RANKING_HEADER = ["System", "Recall@20", "Recall@50", "NDCG@100", "Seconds to train"]

Job = Callable[[], Measurements]


class Runner:
    """Runs the chosen systems, and remembers which failed."""

    def __init__(self, chosen: set[str]) -> None:
        self.chosen = chosen
        self.failures: list[str] = []

    def run_one(self, name: str, job: Job) -> Measurements:
        """A system that was not chosen has no measurements."""
        if name not in self.chosen:
            return {}
        try:
            return job()
        except CommandError as failure:
            self.failures.append(f"{name} failed: {failure}")
            return FAILED

    def run_each(self, jobs: dict[str, Job]) -> dict[str, Measurements]:
        return {name: self.run_one(name, job) for name, job in jobs.items() if name in self.chosen}


def format_ranking_row(name: str, measurements: Measurements) -> Row:
    settings = [f"{key}={value}" for key, value in measurements.get("settings", {}).items()]
    return [
        ", ".join([LABELS[name], *settings]),
        format_cell(measurements, "recall@20", decimals=3),
        format_cell(measurements, "recall@50", decimals=3),
        format_cell(measurements, "ndcg@100", decimals=4),
        format_cell(measurements, "train_seconds"),
    ]


def measure_presets(systems: Systems, runner: Runner) -> str:
    jobs: dict[str, Job] = {
        "popularity": lambda: systems.run_popularity(systems.by_user),
        "als": lambda: systems.run_ranking_peer("als"),
        "torch-ease": lambda: systems.run_ranking_peer("ease"),
        "ease": lambda: systems.rank(systems.by_user, "ease"),
        "paper": lambda: systems.rank(systems.by_user, "paper"),
        "fast": lambda: systems.rank(systems.by_user, "fast"),
        "best": lambda: systems.rank(systems.by_user, "best"),
    }
    rows = []
    for name, measurements in runner.run_each(jobs).items():
        rows.append(
            [*format_ranking_row(name, measurements), format_cell(measurements, "peak_mb", decimals=0)]
        )
    return format_table("Presets against peers", [*RANKING_HEADER, "Peak MB"], rows)


def measure_by_date(systems: Systems, runner: Runner) -> str:
    jobs: dict[str, Job] = {
        "popularity": lambda: systems.run_popularity(systems.future),
        "trending": lambda: systems.run_future_peer("recent"),
        "fading-als": lambda: systems.run_future_peer("als"),
        "sasrec": lambda: systems.run_future_peer("sasrec"),
        "fast-ignore-time": lambda: systems.rank(systems.future, "fast", "--ignore-time"),
        "fast": lambda: systems.rank(systems.future, "fast"),
        "best": lambda: systems.rank(systems.future, "best"),
    }
    rows = [format_ranking_row(name, measurements) for name, measurements in runner.run_each(jobs).items()]
    return format_table(f"By date: the {systems.days} days from {systems.future_from}", RANKING_HEADER, rows)


def measure_ratings(systems: Systems, runner: Runner) -> str:
    names = ["biases", "torch-ratings", "ratings-paper", "ratings"]

    def format_row(title: str, split: Callable[[], Path]) -> Row:
        results = [
            runner.run_one("biases", lambda: systems.run_ratings_peer(split(), "bias")),
            runner.run_one("torch-ratings", lambda: systems.run_ratings_peer(split(), "deep")),
            runner.run_one("ratings-paper", lambda: systems.predict(split(), "ratings-paper")),
            runner.run_one("ratings", lambda: systems.predict(split(), "ratings")),
        ]
        cells = [title]
        for measurements in results:
            text = format_cell(measurements, "rmse", decimals=3)
            if "seconds" in measurements:
                text += f" ({format_cell(measurements, 'seconds')})"
            cells.append(text)
        return cells

    rows = [
        format_row("A random tenth", lambda: systems.random_ratings),
        format_row(f"From {systems.ratings_from} on", lambda: systems.late_ratings),
    ]
    header = ["Test ratings", *(LABELS[name] for name in names)]
    return format_table("Ratings: RMSE, with seconds in brackets", header, rows)


def measure_step(systems: Systems, runner: Runner) -> str:
    ours = runner.run_one("paper", lambda: systems.speeds)
    tuned = runner.run_one("torch-tuned", lambda: systems.run_step_peer("paper-tuned"))
    plain = runner.run_one("torch-plain", lambda: systems.run_step_peer("paper"))
    row = [get_processor_name(), format_cell(ours, "ms_per_step")]
    for peer in (tuned, plain):
        row.append(
            append_ratio(format_cell(peer, "ms_per_step"), peer.get("ms_per_step"), ours.get("ms_per_step"))
        )
    header = ["Machine", "cinecoder", LABELS["torch-tuned"], LABELS["torch-plain"]]
    return format_table("A training step of `paper`, in milliseconds", header, [row])


def measure_serving(systems: Systems, runner: Runner) -> str:
    def compare_peer(name: str, job: Job, our_seconds: float | None) -> str:
        peer = runner.run_one(name, job)
        if not peer:
            return ""
        text = f"{LABELS[name]}: {format_cell(peer, 'seconds', unit=' s')}"
        return append_ratio(text, peer.get("seconds"), our_seconds)

    loading = runner.run_one("paper", systems.measure_loading)
    polars = compare_peer(
        "polars", lambda: systems.run_serving_peer("load", systems.ratings), loading.get("load_seconds")
    )
    speeds = runner.run_one("paper", lambda: systems.speeds)
    implicit = compare_peer(
        "implicit", lambda: systems.run_serving_peer("top", systems.by_user), speeds.get("top_100_seconds")
    )
    process = runner.run_one("fast", systems.measure_process)

    users = f"{speeds['ranked_users']:,}" if "ranked_users" in speeds else "up to 10,000"
    rows = [
        [
            "The ratings file to a matrix, with its titles",
            format_cell(loading, "load_seconds", unit=" s"),
            polars,
        ],
        [f"The top 100 for {users} users", format_cell(speeds, "top_100_seconds", unit=" s"), implicit],
        ["One top 10, in the library", format_cell(speeds, "one_top_10_ms", unit=" ms"), ""],
        [
            "`recommend --like` with two titles, as a whole process",
            format_cell(process, "ms", unit=" ms"),
            "",
        ],
    ]
    return format_table("Loading and recommending", ["Job", "cinecoder", "Peer"], rows)


TABLES = {
    "presets": measure_presets,
    "date": measure_by_date,
    "ratings": measure_ratings,
    "step": measure_step,
    "serving": measure_serving,
}


def get_processor_name() -> str:
    processors = Path("/proc/cpuinfo")
    lines = processors.read_text().splitlines() if processors.exists() else []
    for line in lines:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("ratings", type=Path, help="ratings.csv, ratings.dat or u.data, with its titles beside it")
    add("--cinecoder", default="target/release/cinecoder", metavar="PROGRAM", help="default: %(default)s")
    add("--only", nargs="+", choices=TABLES, default=list(TABLES), metavar="TABLE", help="of: %(choices)s")
    add("--systems", nargs="+", choices=LABELS, metavar="SYSTEM", help="of: %(choices)s")
    add("--sasrec", action="store_true", help="run SASRec too, which is slow")
    add("--no-tune", action="store_true", help="leave the peers at their default settings")
    add("--work", type=Path, metavar="DIRECTORY", help="keep the splits here, not in a temporary directory")
    add("--steps", type=int, default=200, help="training steps to time (default: %(default)s)")
    add("--days", type=int, default=180, help="length of the test period by date (default: %(default)s)")
    day = date.fromisoformat
    add("--from", dest="day", type=day, help="its first day (default: --days before the data ends)")
    add("--ratings-from", type=day, metavar="DAY", help="default: 1 January of the data's last year")
    args = parser.parse_args()
    if not args.ratings.is_file():
        parser.error(f"{args.ratings} is not a file; name the ratings file of an unpacked MovieLens set")
    if not shutil.which(args.cinecoder):
        parser.error(f"{args.cinecoder} is not a program; run `cargo build --release`, or give --cinecoder")
    return args


def main() -> None:
    args = parse_arguments()
    chosen = set(args.systems or LABELS.keys() - ONLY_ON_REQUEST)
    if args.sasrec:
        chosen.add("sasrec")
    runner = Runner(chosen)
    with tempfile.TemporaryDirectory() as temporary:
        systems = Systems(
            ratings=args.ratings,
            cinecoder=args.cinecoder,
            work=args.work or Path(temporary),
            tune=not args.no_tune,
            steps=args.steps,
            days=args.days,
            given_future_from=args.day,
            given_ratings_from=args.ratings_from,
        )
        systems.work.mkdir(parents=True, exist_ok=True)
        for name in args.only:
            try:
                print(TABLES[name](systems, runner), flush=True)
            except CommandError as failure:
                runner.failures.append(f"the table {name} failed: {failure}")
    if runner.failures:
        sys.exit("\n".join(runner.failures))


if __name__ == "__main__":
    main()
