"""Keywords and one user's history, as the JSON that the server takes."""

from collections.abc import Iterable, Mapping
from typing import Any

from . import _frames, _native, _tables, _values

History = Iterable[Any] | Mapping[Any, float]
"""One user's history: liked ids, events as dicts, or a rating or a count for each id."""


def create_query(k: int | None, keywords: Mapping[str, Any]) -> _native.Query:
    if k is not None and k < 1:
        raise ValueError(f"invalid value {k} for `k`: expected 1 or more")
    return _native.Query(_values.to_json({"k": k, **keywords}))


def is_indexed_by_item(series: Any, schema: _native.Schema) -> bool:
    """Whether a pandas series holds a rating or a count for each id of its index, and not ids."""
    names = _tables.get_column_names(schema)
    item_names = ("item", names.get("item", "item"))
    if series.dtype.kind not in "iuf" or series.name in item_names:
        return False
    if series.index.name in item_names or series.name == names.get("value", "value"):
        return True
    if series.index.name is None and series.index.to_list() == list(range(len(series))):
        return False
    if series.name is None:
        return True
    raise ValueError(
        f"the series {series.name!r} could hold ids, or values for the ids in its index; "
        "pass its `to_list()` or its `to_dict()`"
    )


def list_events(history: History, schema: _native.Schema) -> list[Any]:
    """Each event as an id, or as a dict with an item and any of value, time and event."""
    is_series = _frames.get_library(history) == "pandas" and hasattr(history, "index")
    if isinstance(history, Mapping) or is_series and is_indexed_by_item(history, schema):
        return [{"item": item, "value": value} for item, value in history.items()]  # type: ignore[union-attr]
    return [] if history is None else _values.to_list(history)


def list_items(events: list[Any]) -> list[Any]:
    return [event.get("item") if isinstance(event, Mapping) else event for event in events]
