"""Passing a frame, a sparse matrix or a path to the library's readers."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from . import _frames, _native, _runtime, _values
from ._frames import ArrowColumn, Frame, Path
from ._values import Array

ROLES = ("user", "item", "value", "time", "event")
READ_KEYWORDS = (*ROLES, "layout", "values", "scale", "unrated", "like_from", "weights")
BATCH_ROWS = 2**17
"""The rows that are copied at once. It bounds the extra memory, and the delay of Ctrl-C."""


def format_keyword(name: str, value: object) -> str:
    """A keyword's value, as a flag would spell it."""
    if isinstance(value, Mapping):
        return ",".join(f"{kind}={weight}" for kind, weight in value.items())
    if isinstance(value, list | tuple):
        return (".." if name == "scale" else ",").join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def partition_keywords(keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords for reading, and all others."""
    read_keywords = {name: value for name, value in keywords.items() if name in READ_KEYWORDS}
    return read_keywords, {name: value for name, value in keywords.items() if name not in READ_KEYWORDS}


def create_options(keywords: Mapping[str, Any], model: _native.Model | None = None) -> _native.ReadOptions:
    """The options for a table, which is read as the training data of any `model` was."""
    for name in keywords.keys() - READ_KEYWORDS:
        raise TypeError(f"unexpected keyword argument {name!r}")
    given = {name: value for name, value in keywords.items() if value is not None}
    if given.get("value") is False:
        given["values"] = "pairs"
    texts = {name: format_keyword(name, value) for name, value in given.items() if value is not False}
    return _native.ReadOptions(texts, given.get("time") is False, model.schema() if model else None)


def get_column_names(schema: _native.Schema) -> dict[str, str]:
    """The column of each role that is used."""
    return {role: name for role, name in json.loads(schema.format_columns()).items() if name is not None}


@dataclass
class InputTable:
    """A table's records and, if it was not a file, its collected frame."""

    records: _native.Records
    options: _native.ReadOptions
    frame: Frame = None
    column_indices: dict[str, int] = field(default_factory=dict)
    """The index in `frame` of each role's column."""
    columns: dict[str, ArrowColumn] = field(default_factory=dict)

    def get_id_type(self, role: str) -> Any:
        return self.columns[role].id_type if role in self.columns else pa.string()

    def restore_users(self, ids: list[str], kind: _frames.FrameKind) -> Array:
        id_type = self.get_id_type("user")
        if "user" in self.columns and _frames.get_supported_id_type(id_type, kind) == id_type:
            return self.columns["user"].restore_ids(ids)
        return _values.restore_ids(ids, pa.string())

    def to_dataset(self, items: _native.ItemTable | None = None) -> _native.Dataset:
        """The data set, which takes the records. It issues the warnings about them."""
        data = _runtime.run_interruptibly(lambda: _native.Dataset(self.records, self.options, items))
        _runtime.emit_messages(data.list_messages())
        return data


def create_reader(frame: Frame, options: _native.ReadOptions) -> _native.FrameReader:
    """A reader whose columns and time format are inferred from the first rows of a collected frame."""
    names, sample = _frames.convert_frame(_frames.take_first_rows(frame, _native.FrameReader.SAMPLE_ROWS))
    return _native.FrameReader(names, sample, options)


def read_table(table: Frame | Path, options: _native.ReadOptions, sample: Frame = None) -> InputTable:
    """Reads a table. For one part of a larger frame, `sample` is the first rows of the whole."""
    if _frames.is_path(table):
        return InputTable(_runtime.run_interruptibly(lambda: _native.Records.read(table, options)), options)
    frame = _frames.collect_frame(table)
    reader = create_reader(frame if sample is None else sample, options)
    names, all_columns = _frames.list_columns(frame)
    indices = {role: names.index(name) for role, name in get_column_names(reader.schema()).items()}
    columns = {index: _frames.to_arrow(all_columns[index]) for index in reader.required_columns()}
    for start in range(0, len(frame), BATCH_ROWS):
        batch = {index: column.array.slice(start, BATCH_ROWS) for index, column in columns.items()}
        if "time" in indices and _frames.is_text(batch[indices["time"]].type):
            # The library then parses each distinct date once.
            batch[indices["time"]] = pc.dictionary_encode(batch[indices["time"]].cast(pa.large_string()))
        reader.append([_frames.convert_array(array) for array in batch.values()])
    columns_by_role = {role: columns[index] for role, index in indices.items()}
    return InputTable(reader.finish(), options, frame, indices, columns_by_role)


def read_item_table(items: Frame | Path, id_column: str | None) -> _native.ItemTable:
    if _frames.is_path(items):
        return _native.ItemTable.read(items, id_column)
    names, columns = _frames.convert_frame(_frames.collect_frame(items))
    return _native.ItemTable.from_columns(names, columns, id_column)
