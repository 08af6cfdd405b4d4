"""Training, with a progress bar, a callback and Ctrl-C."""

import datetime
import json
from collections.abc import Callable
from typing import Any, Literal

from tqdm.auto import tqdm

from . import _frames, _native, _runtime, _tables, _values
from ._frames import Frame, Path
from ._model import Model, load

Column = str | Literal[False] | None


def load_base_model(start_from: Model | Path | None) -> Model | None:
    return start_from if start_from is None or isinstance(start_from, Model) else load(start_from)


def fit(
    data: Frame | Path,
    user: str | None = None,
    item: str | None = None,
    value: Column = None,
    time: Column = None,
    preset: str | None = None,
    *,
    items: Frame | Path | None = None,
    items_id_column: str | None = None,
    start_from: Model | Path | None = None,
    force: bool = False,
    split: Literal["users", "ratings", "date"] | None = None,
    holdout: int | None = None,
    before: str | int | datetime.date | None = None,
    device: str = "auto",
    progress: bool | None = None,
    on_epoch: Callable[[dict[str, Any]], object] | None = None,
    **keywords: Any,
) -> Model:
    """Trains a model.

    Args:
        data: A pandas, Polars or Arrow frame with a row for each event; a SciPy sparse matrix of
            users by items; or the path of anything that `cinecoder train` reads.
        user, item, value, time: The columns. One that is not named is found by a common name or
            by its type. `value=False` and `time=False` leave a column unused.
        preset: The recipe that the other settings start from. The default is "fast".
        items: An item table, with titles and features such as categories.
        items_id_column: The column of `items` that holds the ids, if it cannot be inferred.
        start_from: A base model to fine-tune.
        force: Accept an update of `start_from` that the checks reject.
        split, holdout, before: What to validate on. The model learns from that data afterwards,
            unless `holdout` or `before` is given.
        device: "auto", "cpu" or "gpu".
        progress: Whether to show a bar. By default there is one in a terminal and in a notebook.
        on_epoch: Called after each epoch with its number, seconds, loss and validation score.
        **keywords: Any setting of `cinecoder train`, such as `epochs=20` or `keep_seen=True`, and
            `event`, `weights`, `values`, `scale`, `unrated`, `like_from` and `layout` for reading.

    Raises:
        ValueError: If the data or a setting cannot be used. The message has a hint.
    """
    if items_id_column is not None and items is None:
        raise ValueError("`items_id_column` would have no effect without `items`")
    base_model = load_base_model(start_from)
    native_base = base_model._native if base_model else None
    read_keywords, setting_keywords = _tables.partition_keywords(keywords)
    columns = {"user": user, "item": item, "value": value, "time": time}
    options = _tables.create_options({**columns, **read_keywords}, native_base)
    settings = [
        (name.replace("_", "-"), _tables.format_keyword(name, setting))
        for name, setting in {"preset": preset, **setting_keywords}.items()
        if setting is not None
    ]
    request = (split, holdout, _values.to_json(before))
    item_table = None if items is None else _tables.read_item_table(items, items_id_column)

    # The converted columns and the data set are freed when this returns, before training starts.
    def create_trainer() -> tuple[_native.Trainer, Any]:
        table = _tables.read_table(data, options)
        arguments = (table.to_dataset(item_table), settings, request, device, native_base, force)
        return _runtime.run_interruptibly(lambda: _native.Trainer(*arguments)), table.get_id_type("item")

    trainer, item_type = create_trainer()
    run_training(trainer, progress, on_epoch)
    return Model(_runtime.run_interruptibly(trainer.finish), _frames.get_kind(data), item_type)


def run_training(
    trainer: _native.Trainer, shows_progress: bool | None, on_epoch: Callable[[dict[str, Any]], object] | None
) -> None:
    with tqdm(
        unit="step", leave=False, disable=None if shows_progress is None else not shows_progress
    ) as bar:
        is_done = False
        while not is_done:
            progress = _runtime.run_interruptibly(trainer.advance)
            _runtime.emit_messages(progress["messages"])
            is_done, bar.total = progress["is_done"], progress["step_count"]
            bar.set_postfix_str(progress["status"], refresh=False)
            bar.update(progress["step"] - bar.n)
            if progress["epoch"] and on_epoch:
                on_epoch(json.loads(progress["epoch"]))
