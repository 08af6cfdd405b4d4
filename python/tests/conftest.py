"""The bundled data, and models of it."""

import subprocess
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path

import cinecoder
import pandas as pd
import pytest

BUNDLED_ARCHIVE = Path(__file__).parents[2] / "crate/data/ml-latest-small.zip"


def read_bundled(name: str) -> pd.DataFrame:
    with zipfile.ZipFile(BUNDLED_ARCHIVE) as archive:
        return pd.read_csv(archive.open(f"ml-latest-small/{name}"))


@pytest.fixture(scope="session")
def ratings() -> pd.DataFrame:
    return read_bundled("ratings.csv")


@pytest.fixture(scope="session")
def items() -> pd.DataFrame:
    """The bundled titles and genres, with a price, a brand and a stock flag for each."""
    movies = read_bundled("movies.csv")
    ids = movies.movieId
    return movies.assign(price=ids % 40, brand="brand" + (ids % 7).astype(str), in_stock=ids % 3 > 0)


@pytest.fixture(scope="session")
def model(ratings: pd.DataFrame) -> cinecoder.Model:
    return cinecoder.fit(ratings, user="userId", item="movieId", value="rating")


@pytest.fixture(scope="session")
def model_with_features(ratings: pd.DataFrame, items: pd.DataFrame) -> cinecoder.Model:
    """It has titles, and cold-start items: the films that nobody rated."""
    return cinecoder.fit(ratings, items=items, epochs=10)


@pytest.fixture
def run_command(tmp_path: Path) -> Callable[[str], str]:
    """Runs the package's command in the test's directory, and returns its standard output."""

    def run_line(line: str) -> str:
        command = [sys.executable, "-m", "cinecoder", *line.split()]
        result = subprocess.run(command, cwd=tmp_path, check=False, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run_line
