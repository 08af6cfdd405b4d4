"""Holding data out."""

import datetime
from typing import Any, Literal, NamedTuple

import numpy as np

from . import _frames, _runtime, _tables, _values
from ._frames import Frame
from ._values import Array


class Split(NamedTuple):
    """A frame's own rows, in parts. An input is what a model is shown of the target's users."""

    train: Frame
    validation_input: Frame
    validation_target: Frame
    test_input: Frame
    test_target: Frame


def filter_rows(frame: Frame, is_kept: Array, dropped_column: int | None) -> Frame:
    """Some rows of a collected frame, without the column at the index `dropped_column`."""
    kept_columns = [index for index in range(len(frame.columns)) if index != dropped_column]
    match _frames.get_kind(frame):
        case "pandas":
            return frame.iloc[is_kept, kept_columns]
        case "polars":
            return frame[:, kept_columns].filter(is_kept)
    return frame.select(kept_columns).filter(is_kept)


def split(
    frame: Frame,
    *,
    before: str | int | datetime.date | None = None,
    by: Literal["users", "ratings", "date"] | None = None,
    holdout: int | None = None,
    keep_seen: bool = False,
    seed: int = 1,
    **reading: Any,
) -> Split:
    """Splits a frame as `cinecoder split` splits a file.

    Args:
        frame: A pandas, Polars or Arrow frame with a row for each event.
        before: Hold out everything from this day on, and halve its users into validation and test.
        by: Without `before`, whole "users" (the default) or single "ratings" are held out. A split
            by users keeps only likes. It hides them at random, so it drops the column of times.
        holdout: How many users or ratings go to each of validation and test.
        keep_seen: In a split by date, keep later repeats of a pair as targets.
        seed: Decides who and what is held out.
        **reading: The columns, and what their values mean, as for `fit`.
    """
    if _frames.is_path(frame) or _frames.get_library(frame) == "scipy":
        raise TypeError("split takes a frame; for a file, run `cinecoder split`")
    table = _tables.read_table(frame, _tables.create_options(reading))
    if not table.column_indices:
        raise ValueError(
            "split takes a frame with a row for each event, and this one has a row for each user"
        )
    request = (by, holdout, _values.to_json(before))
    part_bytes, messages = _runtime.run_interruptibly(
        lambda: table.records.assign_parts(table.options, request, keep_seen, seed)
    )
    _runtime.emit_messages(messages)
    part_indices = np.frombuffer(part_bytes, np.uint8)
    is_by_users = before is None and by != "ratings"
    time_column = table.column_indices.get("time") if is_by_users else None
    parts = Split._make(
        filter_rows(table.frame, part_indices == index, time_column) for index in range(len(Split._fields))
    )
    return parts if is_by_users else parts._replace(validation_input=parts.train, test_input=parts.train)
