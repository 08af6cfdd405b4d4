"""Python values as JSON for the library, and the library's ids in the caller's types."""

import contextlib
import datetime
import decimal
import json
import math
import numbers
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from . import _native

Array = NDArray[Any]

MIXED_IDS = pa.null()
"""The type of ids that are partly integers and partly text."""
MISSING = ""
"""The library reads empty text as no id, no value and no time. JSON has no NaN."""


def format_bytes(value: bytes) -> str:
    """Binary data as the Parquet reader spells it."""
    try:
        return value.decode().replace("\0", "")
    except UnicodeDecodeError:
        escaped = value.decode("latin-1").encode("unicode_escape").decode()
        return escaped.replace("'", "\\'").replace('"', '\\"')


def to_json_value(value: Any) -> Any:
    match value:
        case None | str() | bool():
            return value
        case int():
            return value if -(2**63) <= value < 2**63 else str(value)
        case float():
            return value if math.isfinite(value) else MISSING if math.isnan(value) else str(value)
        case np.generic():
            return to_json_value(value.item())
        case _ if type(value).__name__ in ("NAType", "NaTType"):
            return MISSING
        case datetime.date():
            return value.isoformat()
        case decimal.Decimal():
            return format(value.normalize(decimal.Context(prec=decimal.MAX_PREC)), "f")
        case bytes():
            return format_bytes(value)
        case Mapping():
            return {str(key): to_json_value(entry) for key, entry in value.items()}
        case Iterable():
            return [to_json_value(entry) for entry in to_list(value)]
    return str(value)


def to_json(value: Any) -> str:
    return json.dumps(to_json_value(value))


def to_list(values: Any) -> list[Any]:
    """One value or several, as a list."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return list(values.to_pylist())
    is_single = isinstance(values, str | bytes) or not isinstance(values, Iterable)
    return [values] if is_single else list(values)


def format_values(values: Iterable[Any]) -> list[str]:
    """Each value as the library spells it."""
    return _native.format_values(to_json(values))


def infer_id_type(ids: Iterable[Any], default: Any) -> Any:
    """The Arrow type of some Python ids, or `default` if there are none."""

    def get_arrow_type(python_type: type) -> Any:
        if issubclass(python_type, uuid.UUID):
            return pa.uuid()
        if issubclass(python_type, decimal.Decimal):
            return pa.decimal128(38)
        return pa.int64() if issubclass(python_type, numbers.Real) else pa.string()

    types = {get_arrow_type(python_type) for python_type in set(map(type, ids))}
    return MIXED_IDS if len(types) > 1 else next(iter(types), default)


def create_object_array(values: list[Any]) -> Array:
    return np.fromiter(values, object, len(values))


def restore_mixed_id(text: str) -> int | str:
    is_integer = text.removeprefix("-").isdecimal() and str(int(text)) == text
    return int(text) if is_integer else text


def cast_to_integers(texts: Any, preferred_type: Any) -> Any:
    """`texts` in the first integer type that holds them all, or None if that would change any of them."""
    for integer_type in (preferred_type, pa.int64(), pa.uint64()):
        with contextlib.suppress(pa.ArrowInvalid):
            integers = texts.cast(integer_type)
            return integers if integers.cast(texts.type).equals(texts) else None
    return None


def restore_ids(ids: list[str], id_type: Any) -> Array:
    """The library's ids in the Arrow type `id_type`, or as text if that would change any of them."""
    texts = pa.array(ids, pa.large_string())
    if id_type == MIXED_IDS:
        return create_object_array([restore_mixed_id(text) for text in ids])
    try:
        if id_type == pa.uuid() or pa.types.is_decimal(id_type):
            constructor: Callable[[str], object] = uuid.UUID if id_type == pa.uuid() else decimal.Decimal
            objects = [constructor(text) for text in ids]
            if list(map(str, objects)) == ids:
                return create_object_array(objects)
        elif pa.types.is_integer(id_type):
            if (integers := cast_to_integers(texts, id_type)) is not None:
                return np.array(integers)
        elif pa.types.is_floating(id_type):
            floats = np.array(texts.cast(id_type))
            if format_values(floats.tolist()) == ids:
                return floats
    except (ValueError, decimal.InvalidOperation):
        pass
    return np.array(texts)
