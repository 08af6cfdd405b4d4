"""Frames are read as files of the same table are."""

import decimal
import random
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cinecoder
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
import scipy.sparse
from cinecoder import _tables

INPUTS = Path(__file__).parents[2] / "tests/inputs/schema"
QUICK = {"epochs": 1, "holdout": 0}

ID_FORMATS: dict[str, Callable[[int], Any]] = {
    "integer": lambda number: number,
    "negative": lambda number: -number,
    "uint64": lambda number: 2**63 + number,
    "float": float,
    "padded": lambda number: f"{number:04}",
    "text": lambda number: f"größe-{number}",
    "uuid": lambda number: uuid.UUID(int=number * 2**100 + 200),
    "decimal": lambda number: decimal.Decimal(100_000 + number),
    "mixed": lambda number: number if number % 2 else f"S{number}",
}
TIME_FORMATS: dict[str, Callable[[pd.Series], pd.Series]] = {
    "seconds": lambda times: times.astype("int64"),
    "milliseconds": lambda times: times.astype("int64") * 1000,
    "digits": lambda times: times.dt.strftime("%Y%m%d").astype(int),
    "fourteen digits": lambda times: times.dt.strftime("%Y%m%d%H%M%S").astype(int),
    "datetime": lambda times: times.astype("datetime64[ns]"),
    "time zone": lambda times: times.dt.tz_localize("UTC").dt.tz_convert("+02:00"),
    "date": lambda times: times.dt.date,
    "iso": lambda times: times.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
    "day first": lambda times: times.dt.strftime("%d/%m/%Y"),
}


def generate_events(seed: int, user_format: str, item_format: str, time_format: str) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    row_count = 600
    seconds = 1_700_000_000 + rng.integers(0, 200 * 86_400, row_count)
    return pd.DataFrame(
        {
            "user": [ID_FORMATS[user_format](number) for number in rng.integers(1, 40, row_count).tolist()],
            "item": [ID_FORMATS[item_format](number) for number in rng.integers(1, 60, row_count).tolist()],
            "rating": rng.integers(1, 11, row_count) / 2,
            "time": TIME_FORMATS[time_format](pd.Series(seconds.astype("datetime64[s]"))),
        }
    )


def list_events(table: Any, model: cinecoder.Model) -> tuple[Any, ...]:
    """The users, each one's event count, and each event's item, value and time."""
    histories = model._resolve_histories(_tables.read_table(table, _tables.create_options({})))
    assert histories.check_matches() == []
    return histories.list_users(), *histories.to_bytes()


@pytest.mark.filterwarnings("ignore:.*rows? without:cinecoder.CinecoderWarning")
@pytest.mark.parametrize("seed", range(36))
def test_file_and_frame_give_the_same_events(
    seed: int, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    rng = random.Random(seed)
    formats = [
        rng.choice(list(ID_FORMATS)),
        list(ID_FORMATS)[seed % len(ID_FORMATS)],
        rng.choice(list(TIME_FORMATS)),
    ]
    frame = generate_events(seed, *formats)
    for name in rng.sample(list(frame), rng.randrange(4)):
        frame[name] = frame[name].convert_dtypes().mask(frame.index % 97 == rng.randrange(97))
    for name in rng.sample(["user", "item"], rng.randrange(3)):
        frame[name] = frame[name].astype("category")
    frame = frame[rng.sample(list(frame), 4)].set_axis(frame.index[::-1])
    monkeypatch.setattr(_tables, "BATCH_ROWS", rng.choice([7, 250, 1000]))

    frame.to_csv(tmp_path / "events.csv", index=False)
    model = cinecoder.fit(tmp_path / "events.csv", **QUICK)
    expected = list_events(tmp_path / "events.csv", model)
    assert len(expected[0]) == 39 and model.report["first_time"] > 1_690_000_000
    tables = [frame]
    if not {"mixed", "uuid"} & set(formats):
        frame.to_parquet(tmp_path / "events.parquet", index=False)
        arrow = pa.Table.from_pandas(frame, preserve_index=False)
        chunked = pa.Table.from_batches(arrow.to_batches(111))
        tables += [chunked, pl.read_parquet(tmp_path / "events.parquet"), tmp_path / "events.parquet"]
    for table in tables:
        assert list_events(table, model) == expected, (formats, type(table))


def test_every_kind_of_input_trains_the_same_model(ratings: pd.DataFrame, tmp_path: Path) -> None:
    ratings = ratings[ratings.userId < 100].drop(columns="timestamp")
    path = tmp_path / "ratings.parquet"
    ratings.to_parquet(path, index=False)
    expected = cinecoder.fit(ratings, **QUICK).recommend([1, 2571]).item.to_list()
    for data, frame_type in [
        (pl.from_pandas(ratings), pl.DataFrame),
        (pl.scan_parquet(path), pl.DataFrame),
        (pa.table(ratings), pa.Table),
        (pa.table(ratings).to_reader(), pa.Table),
        (pyarrow.dataset.dataset(path), pa.Table),
        (scipy.sparse.csr_matrix((ratings.rating, (ratings.userId, ratings.movieId))), pd.DataFrame),
        (path, pd.DataFrame),
    ]:
        answer = cinecoder.fit(data, **QUICK).recommend([1, 2571])
        assert isinstance(answer, frame_type) and pa.table(answer)["item"].to_pylist() == expected


def test_lazy_frames_serve_as_every_argument(
    ratings: pd.DataFrame, items: pd.DataFrame, model: cinecoder.Model
) -> None:
    histories = pl.from_pandas(ratings[ratings.userId < 4])
    stocked = model.with_items(pl.from_pandas(items).lazy())
    assert stocked.recommend(histories.lazy(), where="price<5").equals(
        stocked.recommend(histories, where="price<5")
    )
    assert len(model.recommend(histories.lazy(), candidates=histories.lazy())) == len(histories)
    events = pl.from_pandas(ratings)
    assert cinecoder.split(events.lazy()).test_target.equals(cinecoder.split(events).test_target)


def test_unused_columns_may_have_any_type(ratings: pd.DataFrame, model: cinecoder.Model) -> None:
    rows = ratings[ratings.userId == 2]
    expected = model.recommend(rows).item.to_list()
    cells = [
        object(),
        [1, "a"],
        {"a": 1},
        pd.Interval(1, 2),
        pd.Period("2020"),
        pd.Timedelta(1),
        b"\xff",
        1j,
        None,
    ]
    extras = {f"extra_{index}": [cell] * len(rows) for index, cell in enumerate(cells)}
    assert model.recommend(rows.assign(**extras)).item.to_list() == expected
    frame = pl.from_pandas(rows).with_columns(a=pl.struct("userId"), b=pl.lit(1, pl.Int128), c=None)
    assert model.recommend(frame)["item"].to_list() == expected


def test_calendar_digits_are_dates() -> None:
    frame = pd.DataFrame({"user": [1, 1, 2, 2], "item": list("abab"), "time": [20240101, 20240131] * 2})
    assert cinecoder.fit(frame, **QUICK).report["last_time"] == pd.Timestamp("2024-01-31").timestamp()
    assert cinecoder.fit(frame, time=False, **QUICK).report["last_time"] is None
    events = generate_events(0, "integer", "integer", "digits")
    assert cinecoder.split(events, before=20240401).train.time.max() == 20240331


@pytest.mark.parametrize("id_format", ID_FORMATS)
def test_ids_are_returned_in_their_own_type(id_format: str) -> None:
    events = generate_events(0, id_format, id_format, "seconds")
    model = cinecoder.fit(events, **QUICK)
    lists = model.recommend(events, k=2)
    assert list(lists.columns) == ["user", "item", "rank", "score"]
    assert set(lists.user) == set(events.user) and set(lists.item) <= set(events.item)
    assert lists.item.dtype == events.item.dtype
    liked = events.item.to_list()[0]
    assert {liked} < {liked, *model.recommend([liked]).item} <= set(events.item)
    assert {liked} < {liked, *model.similar(liked).similar} <= set(events.item)


def test_uuid_ids_in_arrow_and_polars() -> None:
    events = generate_events(0, "uuid", "uuid", "seconds")
    model = cinecoder.fit(events, **QUICK)
    expected = model.recommend(events).item.to_list()
    assert model.recommend(pa.table(events))["item"].to_pylist() == expected
    objects = pl.DataFrame({name: column.to_list() for name, column in events.items()})
    assert model.recommend(objects)["item"].to_list() == list(map(str, expected))


def test_ids_match_exactly() -> None:
    model = cinecoder.fit(pd.DataFrame({"user": list("aabb"), "item": ["007", "7", "7", "SKU-12"]}), **QUICK)
    assert set(model.recommend(["7"]).item) == {"007", "SKU-12"}
    with pytest.warns(cinecoder.CinecoderWarning, match="1 unknown id.*SKU-012"):
        assert set(model.recommend(["SKU-012"]).source) == {"popular"}
    with pytest.raises(KeyError, match="SKU-012"):
        model.similar("SKU-012")


def test_skipped_rows_give_a_warning_at_the_call(caplog: pytest.LogCaptureFixture) -> None:
    with pytest.warns(cinecoder.CinecoderWarning, match="75 rows") as caught:
        cinecoder.fit(pd.read_csv(INPUTS / "python-missing-users.csv"), **QUICK)
    assert caught[0].filename == __file__ and "75 rows" in caplog.text


def test_item_table_keywords_and_warnings() -> None:
    events = pd.read_csv(INPUTS / "shop.csv")
    table = pd.read_csv(INPUTS / "items-other-ids.csv")
    model = cinecoder.fit(events, items=table, items_id_column="article_code", **QUICK)
    assert model.recommend([]).title.notna().all()
    with pytest.raises(ValueError, match="`items_id_column`"):
        model.with_items(table.drop(columns="article_code").head(0))
    tags = pd.DataFrame({"item": ["p1", "p2", "p3", "p3"], "tags": [["a", "b"], None, [], ["b"]]})
    with pytest.warns(cinecoder.CinecoderWarning, match="duplicate"):
        assert set(model.with_items(tags).recommend([], where={"tags": "b"}).item) == {"p1", "p3"}
