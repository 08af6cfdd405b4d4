"""How each system is run on a MovieLens set: the splits that it needs, its commands, and its evaluation."""

import statistics
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path

from processes import CommandResult, Measurements, run_command, run_script

# Every MovieLens set has these two.
LIKED_TITLES = ["Toy Story (1995)", "Fargo (1996)"]
PROCESS_RUNS = 11


def has_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16. Where it does not, PyTorch is faster without."""
    processors = Path("/proc/cpuinfo")
    return processors.exists() and "avx512_bf16" in processors.read_text()


@dataclass
class Systems:
    """A split is made when a system first asks for it."""

    ratings: Path
    cinecoder: str
    work: Path
    tune: bool
    steps: int
    days: int
    given_future_from: date | None
    given_ratings_from: date | None

    # The splits

    @cached_property
    def last_day(self) -> date:
        output = run_script("protocol.py", "last-day", self.ratings).output
        return date.fromisoformat(output.strip())

    @cached_property
    def future_from(self) -> date:
        return self.given_future_from or self.last_day - timedelta(self.days)

    @cached_property
    def ratings_from(self) -> date:
        return self.given_ratings_from or self.last_day.replace(month=1, day=1)

    def create_split(self, name: str, script_name: str, command: str, *flags: object) -> Path:
        directory = self.work / name
        run_script(script_name, command, self.ratings, directory, *flags)
        return directory

    @cached_property
    def by_user(self) -> Path:
        return self.create_split("users", "protocol.py", "split")

    @cached_property
    def future(self) -> Path:
        return self.create_split(
            "future", "protocol.py", "future", "--from", self.future_from, "--days", self.days
        )

    @cached_property
    def earlier(self) -> Path:
        """For tuning: it ends where `future` begins."""
        first_day = self.future_from - timedelta(self.days)
        return self.create_split("earlier", "protocol.py", "future", "--from", first_day, "--days", self.days)

    @cached_property
    def random_ratings(self) -> Path:
        return self.create_split("random-ratings", "ratings_peers.py", "split")

    @cached_property
    def late_ratings(self) -> Path:
        return self.create_split("late-ratings", "ratings_peers.py", "split", "--before", self.ratings_from)

    # cinecoder

    @property
    def model(self) -> Path:
        """The model that was trained last."""
        return self.work / "model.safetensors"

    def train(self, data: Path, preset: str, *flags: str) -> CommandResult:
        settings = ["--preset", preset, *flags, "--holdout", "0", "--device", "cpu"]
        return run_command(self.cinecoder, "train", data, *settings, "--json", "--out", self.model)

    def rank(self, split: Path, preset: str, *flags: str) -> Measurements:
        training = self.train(split / "train.csv", preset, *flags)
        histories = split / "test_input.csv"
        lists = self.work / "lists.csv"
        run_command(
            self.cinecoder, "recommend", self.model, "--history", histories, "-k", 100, "--out", lists
        )
        scores = run_script("protocol.py", "score", split, lists).parse_json()
        return scores | {"train_seconds": training.parse_json()["train_seconds"], "peak_mb": training.peak_mb}

    def predict(self, split: Path, preset: str) -> Measurements:
        training = self.train(split / "train.csv", preset)
        predictions = self.work / "predictions.csv"
        inputs = ("--history", split / "train.csv", "--pairs", split / "test.csv")
        run_command(self.cinecoder, "predict", self.model, *inputs, "--out", predictions)
        score = run_script("ratings_peers.py", "score", split, "--predictions", predictions).parse_json()
        return {"rmse": score["rmse"], "seconds": training.parse_json()["train_seconds"]}

    def bench(self, data: Path, steps: int) -> Measurements:
        return run_command(
            self.cinecoder, "bench", data, "--steps", steps, "--device", "cpu", "--json"
        ).parse_json()

    @cached_property
    def speeds(self) -> Measurements:
        """Of `paper`'s step, and of recommending with its model."""
        return self.bench(self.by_user / "train.csv", self.steps)

    def measure_loading(self) -> Measurements:
        min_steps = 10
        return self.bench(self.ratings, min_steps)

    def measure_process(self) -> Measurements:
        self.train(self.ratings, "fast")
        command = (self.cinecoder, "recommend", self.model, "--like", *LIKED_TITLES)
        timings = [run_command(*command).seconds for _ in range(PROCESS_RUNS)]
        return {"ms": statistics.median(timings) * 1e3}

    # The peers

    def run_popularity(self, split: Path) -> Measurements:
        measurements = run_script("peers.py", "popularity", split).parse_json()
        return measurements | {"train_seconds": None, "peak_mb": None}

    def run_ranking_peer(self, peer: str) -> Measurements:
        settings = {}
        if self.tune:
            # In a process of its own, so that the search does not count towards the peak memory.
            settings = run_script("peers.py", peer, self.by_user, "--tune").parse_json()["settings"]
        flags = [f"--{name}={value}" for name, value in settings.items()]
        return run_script("peers.py", peer, self.by_user, *flags).parse_json() | {"settings": settings}

    def run_future_peer(self, peer: str) -> Measurements:
        flags = ["--tune-on", self.earlier] if self.tune and peer != "sasrec" else []
        return run_script("future_peers.py", peer, self.future, *flags).parse_json()

    def run_ratings_peer(self, split: Path, peer: str) -> Measurements:
        return run_script("ratings_peers.py", peer, split).parse_json()

    def run_step_peer(self, peer: str) -> Measurements:
        flags = [] if has_bfloat16() else ["--no-bf16"]
        return run_script("peers.py", peer, self.by_user, "--steps", self.steps, *flags).parse_json()

    def run_serving_peer(self, peer: str, data: Path) -> Measurements:
        return run_script("serving_peers.py", peer, data).parse_json()
