"""The same request gets the same answer from Python, the command and the server."""

import http.client
import io
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cinecoder
import pandas as pd
import pytest

Command = Callable[[str], str]
Client = Callable[..., dict[str, Any]]

HISTORY = [
    {"item": 1, "value": 5, "time": 1_400_000_000},
    {"item": 2571, "value": 4.5, "time": 1_450_000_000},
    {"item": 318, "value": 4, "time": 1_460_000_000},
    {"item": 356, "value": 1, "time": 1_470_000_000},
]
IDS = [50, 260, 296, 593, 1196, 1258, 3114]
QUERIES = [
    ({"k": 5}, "-k 5"),
    ({"why": True}, "--why"),
    ({"where": ["price<=20", "in_stock!=no"]}, "--where price<=20 --where in_stock!=no"),
    ({"where": {"brand": ["brand1", "brand2"]}}, "--where brand=brand1 --where brand=brand2"),
    (
        {"genres": ["Horror"], "from_year": 1980, "to_year": 1999},
        "--genre Horror --from-year 1980 --to-year 1999",
    ),
    ({"max_per": {"brand": 1}, "offset": 2, "k": 4}, "--max-per brand=1 --offset 2 -k 4"),
    ({"boost": {"brand=brand3": 1.5}, "obscurity": 0.5}, "--boost brand=brand3:1.5 --obscurity 0.5"),
    ({"shared_genres": False, "keep_seen": True}, "--shared-genres=false --keep-seen"),
    ({"allow": IDS}, "--allow ids.txt"),
    ({"exclude": IDS}, "--deny ids.txt"),
]


@pytest.fixture(scope="module")
def directory(
    model_with_features: cinecoder.Model,
    ratings: pd.DataFrame,
    items: pd.DataFrame,
    tmp_path_factory: pytest.TempPathFactory,
) -> Path:
    directory = tmp_path_factory.mktemp("contract")
    model_with_features.save(directory / "model")
    items.to_csv(directory / "items.csv", index=False)
    ratings.to_parquet(directory / "ratings.parquet")
    pd.DataFrame(HISTORY).rename(columns={"value": "rating"}).assign(user="u").to_csv(
        directory / "history.csv", index=False
    )
    pd.DataFrame({"user": "u", "item": IDS}).to_csv(directory / "pairs.csv", index=False)
    (directory / "ids.txt").write_text("\n".join(map(str, IDS)))
    return directory


@pytest.fixture
def tmp_path(directory: Path) -> Path:
    """The command runs in the directory that holds the model."""
    return directory


@pytest.fixture(scope="module")
def model(directory: Path, items: pd.DataFrame, ratings: pd.DataFrame) -> cinecoder.Model:
    return cinecoder.load(directory / "model").with_items(items).with_histories(ratings)


@pytest.fixture(scope="module")
def send_request(directory: Path) -> Iterator[Client]:
    arguments = ["serve", "model", "--items", "items.csv", "--history", "ratings.parquet", "--port", "0"]
    command = [sys.executable, "-m", "cinecoder", *arguments]
    with subprocess.Popen(command, cwd=directory, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(line for line in server.stderr if "http://" in line).split("//")[1].strip()

            def send(path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
                connection = http.client.HTTPConnection(address)
                if body is None:
                    connection.request("GET", path)
                else:
                    connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
                with connection.getresponse() as response:
                    assert response.status == 200, response.read()
                    return json.load(response)

            yield send
        finally:
            server.terminate()


def parse_rows(output: str) -> pd.DataFrame:
    rows = pd.read_csv(io.StringIO(output), dtype={"because": str}, keep_default_na=False)
    if "because" in rows:
        rows["because"] = [cell.split("|") if cell else [] for cell in rows.because]
    return rows


def assert_same_list(actual: pd.DataFrame, expected: pd.DataFrame) -> None:
    assert len(expected) > 0
    assert actual.item.astype(int).to_list() == expected.item.to_list()
    assert actual.score.to_list() == pytest.approx(expected.score.to_list(), abs=1e-3)
    assert actual.title.to_list() == expected.title.to_list()
    assert ("because" in actual) == ("because" in expected)
    if "because" in expected:
        assert any(expected.because)
        assert [list(map(int, ids)) for ids in actual.because] == expected.because.to_list()


@pytest.mark.parametrize(("query", "flags"), QUERIES, ids=[flags for _, flags in QUERIES])
def test_recommend(
    query: dict[str, Any],
    flags: str,
    model: cinecoder.Model,
    directory: Path,
    run_command: Command,
    send_request: Client,
) -> None:
    expected = model.recommend(HISTORY, **query)
    assert_same_list(model.recommend(pd.read_csv(directory / "history.csv"), **query), expected)
    assert_same_list(
        parse_rows(run_command(f"recommend model --items items.csv --history history.csv {flags}")), expected
    )
    assert_same_list(
        pd.DataFrame(send_request("/recommend", {"history": HISTORY, **query})["items"]), expected
    )


def test_candidates(
    model: cinecoder.Model, directory: Path, run_command: Command, send_request: Client
) -> None:
    expected = model.recommend(HISTORY, candidates=IDS)
    answer = send_request("/recommend", {"history": HISTORY, "candidates": IDS})
    assert_same_list(pd.DataFrame(answer["items"]), expected)
    scores = pytest.approx(expected.set_index("item").score[IDS].to_list(), abs=1e-3)
    assert (
        model.recommend(directory / "history.csv", candidates=directory / "pairs.csv").score.to_list()
        == scores
    )
    output = run_command("recommend model --history history.csv --candidates pairs.csv")
    assert parse_rows(output).score.to_list() == scores


def test_similar(model: cinecoder.Model, directory: Path, run_command: Command, send_request: Client) -> None:
    expected = (
        model.similar(858, k=5, where="price<=20").drop(columns="item").rename(columns={"similar": "item"})
    )
    run_command("similar model 858 -k 5 --items items.csv --where price<=20 --out similar.csv")
    rows = pd.read_csv(directory / "similar.csv")
    assert_same_list(rows.assign(item=rows.similar), expected)
    assert_same_list(pd.DataFrame(send_request("/similar/858?k=5&where=price%3C%3D20")["items"]), expected)


def test_stored_user_with_session(model: cinecoder.Model, send_request: Client) -> None:
    answer = send_request("/recommend", {"user": 2, "history": HISTORY, "why": True})
    assert_same_list(pd.DataFrame(answer["items"]), model.recommend(HISTORY, user=2, why=True))


def test_cold_start_user(model: cinecoder.Model, send_request: Client) -> None:
    with pytest.warns(cinecoder.CinecoderWarning, match="nobody"):
        expected = model.recommend(user="nobody")
    answer = send_request("/recommend", {"user": "nobody"})
    assert_same_list(pd.DataFrame(answer["items"]), expected)
    assert set(expected.source) == {answer["source"]} == {"popular"}
