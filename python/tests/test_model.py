"""Training, recommending and evaluating."""

import _thread
import importlib.metadata
import json
import multiprocessing
import pickle
import re
import runpy
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path

import cinecoder
import numpy as np
import pandas as pd
import pytest
from cinecoder import _runtime
from pandas.testing import assert_frame_equal

Command = Callable[[str], str]

REPOSITORY = Path(__file__).parents[2]


def test_readme_example(
    ratings: pd.DataFrame, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    readme = (REPOSITORY / "README.md").read_text()
    monkeypatch.chdir(tmp_path)
    ratings.to_csv("ratings.csv", index=False)
    Path("example.py").write_text(re.findall(r"```python\n(.*?)```", readme, re.DOTALL)[0])
    runpy.run_path("example.py")
    assert "6710 rows" in capsys.readouterr().out


def test_package_states_both_licenses() -> None:
    distribution = importlib.metadata.distribution("cinecoder")
    assert distribution.metadata["License-Expression"] == "MIT AND LicenseRef-MovieLens"
    for name, source in {"LICENSE": "LICENSE", "LICENSE-MovieLens.txt": "crate/data/README.txt"}.items():
        assert distribution.read_text(f"licenses/{name}") == (REPOSITORY / source).read_text()


def test_filters_reasons_and_vectors(ratings: pd.DataFrame, model: cinecoder.Model) -> None:
    history = ratings[ratings.userId == 2]
    best = model.recommend(history, k=3)
    assert (best.user.to_list(), best["rank"].to_list()) == ([2, 2, 2], [1, 2, 3])
    assert model.recommend(history, k=1, exclude=best.item[:1]).item[0] == best.item[1]
    assert model.recommend(history, k=1, offset=2).item[0] == best.item[2]
    stocked = model.with_items(pd.DataFrame({"movieId": best.item, "in_stock": [False, False, True]}))
    assert stocked.recommend(history, where={"in_stock": True}).item.to_list() == [best.item[2]]
    with pytest.warns(cinecoder.CinecoderWarning, match="maybe"):
        assert stocked.recommend(history, where="in_stock=maybe").empty

    assert model.explain({1: 5, 1258: 5}, [3114], reasons=1) == {3114: [1]}
    assert model.recommend([1, 1258], candidates=[3114], why=1).because.to_list() == [[1]]
    assert 1221 in model.similar(858, k=3).similar.to_list()

    item_ids, item_vectors = model.item_vectors()
    _, [user_vector] = model.user_vectors(history)
    assert item_vectors[item_ids == best.item[0]] @ user_vector == pytest.approx(best.score[0], abs=1e-4)


def test_candidate_scores_keep_the_index(ratings: pd.DataFrame, model: cinecoder.Model) -> None:
    history = ratings[ratings.userId == 2]
    best = model.recommend(history, k=2)
    pairs = pd.DataFrame({"user": 2, "item": [-1, best.item[1]]}, index=[70, 30])
    pairs["score"] = model.recommend(history, candidates=pairs).score
    assert np.isnan(pairs.score[70]) and pairs.score[30] == pytest.approx(best.score[1], abs=1e-4)
    assert model.recommend([1], candidates=[1258, 3114]).item.to_list() == [3114, 1258]


def test_series_is_ids_or_values_by_id(ratings: pd.DataFrame, model: cinecoder.Model) -> None:
    rows = ratings[ratings.userId == 2]
    values = dict(zip(rows.movieId, rows.rating, strict=True))
    for series in [pd.Series(values), rows.set_index("movieId").rating, pd.Series(values, name="rating")]:
        assert_frame_equal(model.recommend(series), model.recommend(values))
    for series in [rows.movieId, pd.Series(list(values)), rows.set_index("userId").movieId]:
        assert_frame_equal(model.recommend(series), model.recommend(list(values)))
    with pytest.raises(ValueError, match="to_dict"):
        model.recommend(pd.Series(values, name="ann"))


def test_one_history_takes_times() -> None:
    # Each user moves through the catalog, so that recent events predict the next ones.
    rng = np.random.default_rng(0)
    users, days = np.divmod(np.arange(12_000 * 8), 8)
    items = (rng.integers(0, 60, 12_000)[users] + days) % 60
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(10 * days + rng.integers(0, 200, 12_000)[users], "D")
    events = pd.DataFrame({"user": users, "item": items, "time": times})
    model = cinecoder.fit(events, epochs=3)
    rows = events[events.user == events.user[events.time.idxmax()]]
    answer = model.recommend(rows[["item", "time"]].to_dict("records"))
    assert answer.score.to_list() == pytest.approx(model.recommend(rows).score.to_list(), abs=1e-4)
    assert answer.score.to_list() != pytest.approx(model.recommend(rows.item).score.to_list(), abs=1e-4)


def test_stored_histories_and_session(
    ratings: pd.DataFrame, items: pd.DataFrame, model: cinecoder.Model
) -> None:
    rows = ratings[ratings.userId == 2]
    stored = model.with_histories(ratings)
    assert stored.recommend(user=2).item.to_list() == model.recommend(rows).item.to_list()
    event = {"item": 1258, "value": 5, "time": rows.timestamp.max()}
    appended = pd.concat([rows, rows[:1].assign(movieId=1258, rating=5, timestamp=event["time"])])
    expected = pytest.approx(model.recommend(appended).score.to_list(), abs=1e-4)
    assert stored.recommend([event], user=2).score.to_list() == expected
    assert stored.with_items(items).recommend([event], user=2).score.to_list() == expected
    with pytest.raises(ValueError, match="with_histories"):
        model.recommend(user=2)


def test_titles_and_cold_start_items(
    ratings: pd.DataFrame, items: pd.DataFrame, model_with_features: cinecoder.Model
) -> None:
    model = model_with_features
    unrated = items.movieId[~items.movieId.isin(ratings.movieId)].iloc[0]
    answer = model.recommend([1], candidates=[3114, unrated], why=True).set_index("item")
    assert answer.cold_start.to_dict() == {3114: False, unrated: True}
    assert answer.because.to_dict() == {3114: [1], unrated: []}
    assert_frame_equal(model.similar("Toy Story (1995)"), model.similar(1))
    with pytest.raises(KeyError):
        model.similar(["Toy Story (1995)"])
    extended = model.with_items(pd.concat([items, items[:1].assign(movieId=999_999)]))
    assert extended.recommend([1], candidates=[999_999]).cold_start.to_list() == [True]


def test_split_and_score_equal_those_of_the_command(
    ratings: pd.DataFrame, run_command: Command, tmp_path: Path
) -> None:
    for directory, keywords, flags in [
        ("users", {}, ""),
        ("date", {"before": "2010-01-01"}, "--before 2010-01-01"),
    ]:
        parts = cinecoder.split(ratings, **keywords)
        run_command(f"split {flags} --out {directory}")
        written = pd.read_csv(tmp_path / directory / "test_target.csv")
        assert np.array_equal(parts.test_target[["userId", "movieId"]], written[["user", "item"]])
    model = cinecoder.fit(parts.train, epochs=5)
    model.save(tmp_path / "model")
    expected = json.loads(
        run_command("evaluate model --history date/train.csv --target date/test_target.csv --json")
    )
    assert model.evaluate(parts.test_input, parts.test_target)["ndcg@100"] == pytest.approx(
        expected["ndcg@100"]
    )


def test_predicted_ratings(ratings: pd.DataFrame) -> None:
    model = cinecoder.fit(ratings, preset="ratings", epochs=3)
    history = ratings[ratings.userId == 2]
    for_table = model.predict(
        history, pd.DataFrame({"user": 2, "item": [318, 1556]}, index=[9, 4])
    ).prediction
    for_one = model.predict(history.set_index("movieId").rating, [318, 1556]).prediction
    assert for_table.to_list() == pytest.approx(for_one.to_list()) and for_table[9] > for_table[4] + 0.5


def test_event_weights() -> None:
    log = pd.DataFrame({"user": [1, 1, 2, 2], "item": list("abab"), "type": ["view", "buy", "view", "view"]})
    model = cinecoder.fit(log, event="type", weights={"view": 1, "buy": 6}, like_from=2, holdout=0)
    assert model.report["interactions"] == 1
    with pytest.raises(ValueError, match="no weight"):
        model.recommend([{"item": "a", "event": "return"}])


def test_update_is_checked_unless_forced(ratings: pd.DataFrame, model: cinecoder.Model) -> None:
    assert cinecoder.fit(ratings, start_from=model).report["steps"] < model.report["steps"] / 4
    truncated = ratings[:5000]
    with pytest.raises(ValueError, match="`force`"):
        cinecoder.fit(truncated, start_from=model)
    assert cinecoder.fit(truncated, start_from=model, force=True).report["users"] < 100


def test_pickle_keeps_items_and_histories(
    ratings: pd.DataFrame, items: pd.DataFrame, model: cinecoder.Model
) -> None:
    model = model.with_items(items).with_histories(ratings)
    copy = pickle.loads(pickle.dumps(model))
    assert_frame_equal(copy.recommend(user=2, where="price<5"), model.recommend(user=2, where="price<5"))


def test_model_survives_a_file_and_a_fork(model: cinecoder.Model, tmp_path: Path) -> None:
    model.save(tmp_path / "model")
    expected = model.recommend([1])
    assert_frame_equal(cinecoder.load(tmp_path / "model").recommend([1]), expected)
    if sys.platform == "linux":
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert_frame_equal(pool.apply_async(model.recommend, ([1],)).get(120), expected)
    assert model._repr_html_().count("&lt;svg") == 2


@pytest.fixture
def interrupt_handler() -> None:
    """Installs Python's handler of SIGINT, which a process that a shell started in the background lacks."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.mark.usefixtures("interrupt_handler")
def test_training_reports_each_epoch_and_stops_on_ctrl_c(
    ratings: pd.DataFrame, capsys: pytest.CaptureFixture[str]
) -> None:
    epochs = []
    cinecoder.fit(ratings, epochs=3, on_epoch=epochs.append, progress=True)
    assert [epoch["epoch"] for epoch in epochs] == [1, 2, 3] and "step" in capsys.readouterr().err
    timer = threading.Timer(0.01, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        cinecoder.fit(ratings, epochs=100_000, on_epoch=lambda epoch: epoch["epoch"] == 1 and timer.start())


@pytest.mark.usefixtures("interrupt_handler")
def test_bulk_call_stops_on_ctrl_c(
    ratings: pd.DataFrame, model: cinecoder.Model, monkeypatch: pytest.MonkeyPatch
) -> None:
    outcome: Future[object] = Future()
    was_interrupted = threading.Event()

    def interrupt_and_run(task: Callable[[object], object], token: object) -> None:
        _thread.interrupt_main()
        was_interrupted.wait(60)
        try:
            outcome.set_result(task(token))
        except ValueError as error:
            outcome.set_exception(error)

    run_cancellably = _runtime.run_cancellably
    monkeypatch.setattr(
        _runtime, "run_cancellably", lambda task: run_cancellably(partial(interrupt_and_run, task))
    )
    with pytest.raises(KeyboardInterrupt):
        model.recommend(ratings)
    was_interrupted.set()
    assert "cancelled" in str(outcome.exception(timeout=60))


def test_errors_are_standard_and_name_keywords(ratings: pd.DataFrame, model: cinecoder.Model) -> None:
    for error, pattern, call in [
        (ValueError, "`input_dropout`", lambda: cinecoder.fit(ratings, input_dropout=2)),
        (ValueError, "closest is `epochs`", lambda: cinecoder.fit(ratings, epoch=2)),
        (
            ValueError,
            "`user`",
            lambda: cinecoder.fit(ratings.rename(columns={"userId": "a", "movieId": "b"})),
        ),
        (ValueError, "`value`", lambda: cinecoder.fit(ratings.assign(rating="good"))),
        (ValueError, "`before`", lambda: cinecoder.fit(ratings, before="soon")),
        (ValueError, "no rows", lambda: cinecoder.fit(ratings[:0])),
        (ValueError, 'preset="ratings"', lambda: model.predict([1], [2])),
        (ValueError, "`where`.*price", lambda: model.recommend([1], where="price")),
        (ValueError, "`with_items`", lambda: model.recommend([1], where="price<5")),
        (ValueError, "`shared_genres`", lambda: model.recommend([1], shared_genres=True)),
        (ValueError, "`offset`", lambda: model.recommend([1], offset=-1)),
        (ValueError, "`history`", lambda: model.recommend([{"id": 1}])),
        (ValueError, "none of the items", lambda: model.recommend(ratings.assign(movieId=-1))),
        (ValueError, "`why`", lambda: model.recommend(ratings, candidates=ratings, why=True)),
        (TypeError, "colour", lambda: model.recommend([1], colour="red")),
        (TypeError, "colour", lambda: model.recommend(ratings, colour="red")),
        (TypeError, "frame", lambda: cinecoder.fit(42)),
        (KeyError, "unknown", lambda: model.similar("unknown")),
        (FileNotFoundError, "absent", lambda: cinecoder.load("absent")),
    ]:
        with pytest.raises(error, match=pattern):
            call()
