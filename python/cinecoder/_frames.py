"""Frames of pandas, Polars and Arrow, and their columns in the library's layout."""

import importlib.util
import os
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from . import _native, _values
from ._values import Array

Frame = Any
"""A pandas or Polars frame, eager or lazy, or anything else that Arrow can take a table from."""
FrameKind = Literal["pandas", "polars", "arrow"]
Path = str | os.PathLike[str]

DEFAULT_KIND: FrameKind = "pandas" if importlib.util.find_spec("pandas") else "arrow"
NULL_CODE = 2**32 - 1


def get_library(value: object) -> str:
    """The package that a value's class, or a class that it extends, comes from."""
    packages = (base.__module__.partition(".")[0] for base in type(value).__mro__)
    return next((name for name in packages if name in ("pandas", "polars", "scipy", "pyarrow")), "")


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_table(value: object) -> bool:
    """Whether `value` holds rows of users and items, as opposed to one user's history."""
    # The class is asked first, since a lazy frame would resolve its schema to list its columns.
    is_frame = any(hasattr(type(value), name) for name in ("columns", "to_table", "read_all"))
    return is_frame or is_path(value) or get_library(value) == "scipy"


def get_kind(frame: Frame, default: FrameKind = DEFAULT_KIND) -> FrameKind:
    match get_library(frame):
        case "pandas":
            return "pandas"
        case "polars":
            return "polars"
        case "scipy":
            return default
    return default if is_path(frame) else "arrow"


def collect_frame(frame: Frame) -> Frame:
    """An eager pandas or Polars frame, or an Arrow table."""
    match get_library(frame):
        case "pandas" if is_table(frame):
            return frame
        case "polars" if is_table(frame):
            return frame.collect() if hasattr(frame, "collect") else frame
        case "pyarrow" if hasattr(frame, "to_table"):
            return frame.to_table()
        case "scipy":
            entries = frame.tocoo()
            columns = {"user": entries.row, "item": entries.col, "value": entries.data}
            is_nonzero = entries.data != 0
            return pa.table({name: column[is_nonzero] for name, column in columns.items()})
        case "" | "pyarrow" if is_table(frame) or hasattr(frame, "__arrow_c_stream__"):
            return pa.table(frame)
    raise TypeError(f"expected a frame, a sparse matrix or a path, and not {type(frame).__name__}")


def list_columns(frame: Frame) -> tuple[list[str], list[Any]]:
    """The names and the unconverted columns of a collected frame."""
    match get_kind(frame):
        case "pandas":
            return [str(name) for name in frame.columns], [column for _, column in frame.items()]
        case "polars":
            return frame.columns, frame.get_columns()
    return frame.column_names, frame.columns


def take_first_rows(frame: Frame, row_count: int) -> Frame:
    return frame.slice(0, row_count) if get_kind(frame) == "arrow" else frame.head(row_count)


@dataclass
class ArrowColumn:
    """A frame's column, in one of the Arrow types that `convert_array` takes."""

    array: Any
    id_type: Any
    """The type in which its values are returned as ids."""
    objects: dict[str, Any] = field(default_factory=dict)
    """For a column of mixed types, the object that each id came from."""

    def restore_ids(self, ids: list[str]) -> Array:
        """Some of its ids, given as the library's text."""
        if self.objects:
            return _values.create_object_array([self.objects.get(text, text) for text in ids])
        return _values.restore_ids(ids, self.id_type)


def encode_objects(codes: Any, objects: list[Any], id_type: Any) -> ArrowColumn:
    """The column whose rows are `objects[code]`. Only the distinct objects are converted."""
    texts = _values.format_values(objects)
    array = pa.DictionaryArray.from_arrays(codes, pa.array(texts, pa.large_string()))
    is_mixed = id_type == _values.MIXED_IDS
    return ArrowColumn(array, id_type, dict(zip(texts, objects, strict=True)) if is_mixed else {})


def encode_series(series: Any) -> ArrowColumn:
    """A pandas or Polars series of Python objects that have no common Arrow type."""
    if get_library(series) == "polars":
        codes, objects = np.arange(len(series)), series.to_list()
    else:
        try:
            codes, distinct = series.factorize()
            objects = distinct.to_list()
        except TypeError:
            # Lists and dicts cannot be hashed.
            codes, objects = np.arange(len(series)), series.to_list()
    id_type = _values.infer_id_type((value for value in objects if value is not None), pa.string())
    return encode_objects(pa.array(codes, mask=codes < 0), objects, id_type)


def is_text(data_type: Any) -> bool:
    return data_type in (pa.string(), pa.large_string(), pa.string_view())


def is_time(data_type: Any) -> bool:
    return bool(pa.types.is_timestamp(data_type) or pa.types.is_date(data_type))


def is_number(data_type: Any) -> bool:
    return bool(pa.types.is_integer(data_type) or pa.types.is_floating(data_type))


def to_arrow(column: Any) -> ArrowColumn:
    library = get_library(column)
    if library == "polars" and column.dtype.is_object():
        return encode_series(column)
    if library != "pyarrow":
        try:
            column = column.to_arrow() if library == "polars" else pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError):
            return encode_series(column)
    value_type = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if is_text(value_type) or is_number(value_type) or is_time(value_type):
        return ArrowColumn(column, value_type)
    encoded = combine_chunks(column)
    try:
        encoded = pc.dictionary_encode(getattr(encoded, "storage", encoded))
    except pa.ArrowNotImplementedError:
        # Lists and structs cannot be hashed.
        return encode_objects(np.arange(len(column)), column.to_pylist(), pa.string())
    distinct = encoded.dictionary
    if isinstance(column.type, pa.BaseExtensionType):
        distinct = column.type.wrap_array(distinct)
    return encode_objects(encoded.indices, distinct.to_pylist(), value_type)


def combine_chunks(column: Any) -> Any:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def to_numpy(array: Any, data_type: Any, null: object) -> Array:
    array = array.cast(data_type, safe=False)
    return np.asarray(array.fill_null(null) if array.null_count else array)


def convert_array(array: Any) -> _native.Column:
    """Some rows of an `ArrowColumn`, as buffers."""
    array = combine_chunks(array)
    data_type = array.type
    if pa.types.is_dictionary(data_type):
        values = array.dictionary
        if data_type.value_type == pa.string_view():
            values = values.cast(pa.large_string())
        if len(values) > len(array):
            return convert_array(values.take(array.indices))
        codes = to_numpy(array.indices, pa.uint32(), NULL_CODE)
        return _native.Column.from_dictionary(convert_array(values), codes)
    if is_time(data_type):
        seconds = array.cast(pa.timestamp("s", getattr(data_type, "tz", None)), safe=False)
        return _native.Column.from_times(to_numpy(seconds, pa.int64(), _native.Column.NULL_INTEGER))
    if pa.types.is_floating(data_type):
        return _native.Column.from_floats(to_numpy(array, pa.float64(), np.nan))
    exceeds_int64 = data_type == pa.uint64() and (pc.max(array).as_py() or 0) >= 2**63
    if pa.types.is_integer(data_type) and not exceeds_int64:
        return _native.Column.from_integers(to_numpy(array, pa.int64(), _native.Column.NULL_INTEGER))
    texts = array.cast(pa.large_string())
    if texts.null_count:
        texts = texts.fill_null(_values.MISSING)
    _, offset_buffer, text_buffer = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(texts) + 1, texts.offset * np.int64().itemsize)
    text = np.frombuffer(text_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    return _native.Column.from_text(text, offsets - offsets[0])


def convert_frame(frame: Frame) -> tuple[list[str], list[_native.Column]]:
    """The names and all rows of a collected frame's columns."""
    names, columns = list_columns(frame)
    return names, [convert_array(to_arrow(column).array) for column in columns]


def get_supported_id_type(id_type: Any, kind: FrameKind) -> Any:
    """`id_type`, or text if a frame of this `kind` has no such type."""
    if id_type == _values.MIXED_IDS and kind != "pandas" or id_type == pa.uuid() and kind == "polars":
        return pa.string()
    return id_type


def create_arrow_array(column: Any) -> Any:
    try:
        return pa.array(column)
    except pa.ArrowInvalid:
        # Older versions of Arrow do not infer the type of UUID objects.
        return pa.array(_values.to_json_value(column))


def create_frame(kind: FrameKind, columns: dict[str, Any]) -> Frame:
    if kind == "pandas":
        import pandas

        return pandas.DataFrame(columns, copy=False)
    table = pa.table({name: create_arrow_array(column) for name, column in columns.items()})
    if kind == "polars":
        import polars

        return polars.from_arrow(table)
    return table


def select_columns(frame: Frame, indices: dict[str, int], name: str, values: Array) -> Frame:
    """The columns at `indices` of a collected frame under new names, and one more. It keeps a pandas index."""
    new_names, selected = list(indices), list(indices.values())
    match get_kind(frame):
        case "pandas":
            return frame.iloc[:, selected].set_axis(new_names, axis="columns").assign(**{name: values})
        case "polars":
            columns = frame.get_columns()
            return type(frame)({**{key: columns[index] for key, index in indices.items()}, name: values})
    return frame.select(selected).rename_columns(new_names).append_column(name, pa.array(values))
