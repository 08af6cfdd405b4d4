"""A trained model."""

import html
import json
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from . import _frames, _native, _requests, _runtime, _tables, _values
from ._frames import Frame, FrameKind, Path
from ._requests import History
from ._tables import InputTable
from ._values import Array

if TYPE_CHECKING:
    from ._native import Lists


class Model:
    """A trained recommender, from `fit` or `load`. It can be pickled, and shared among threads.

    It stores no users: each call is given their histories, unless `with_histories` has attached them.
    A table of histories is a frame, a sparse matrix or a path. It is read as the training data was,
    and takes `fit`'s keywords for reading.
    """

    def __init__(
        self,
        native: _native.Model,
        kind: FrameKind,
        item_type: Any,
        item_table: _native.ItemTable | None = None,
        histories: _native.Histories | None = None,
    ) -> None:
        self._native = native
        self._kind = kind
        self._item_type = item_type
        self._item_table = item_table
        self._histories = histories
        self._schema = native.schema()
        self._item_ids_by_type: dict[Any, Array] = {}
        titles, cold_start_flags = native.list_titles(), native.list_cold_start_flags()
        self._titles = None if titles is None else np.array(titles, object)
        self._is_cold_start = None if cold_start_flags is None else np.array(cold_start_flags)

    @property
    def report(self) -> dict[str, Any]:
        """The record of its training: the validation score beside its baseline, and the curves."""
        return dict(json.loads(self._native.describe())["report"])

    @property
    def settings(self) -> dict[str, str]:
        """The settings that it was trained with."""
        return dict(json.loads(self._native.describe())["settings"])

    def _get_item_ids(self, id_type: Any, kind: FrameKind) -> Array:
        """Every item's id, for a call that gave ids of `id_type` and returns a frame of `kind`."""
        if self._item_type == _values.MIXED_IDS:
            id_type = _values.MIXED_IDS
        id_type = _frames.get_supported_id_type(id_type, kind)
        if id_type not in self._item_ids_by_type:
            self._item_ids_by_type[id_type] = _values.restore_ids(self._native.list_item_ids(), id_type)
        return self._item_ids_by_type[id_type]

    def _read_table(self, table: Frame, keywords: Mapping[str, Any]) -> InputTable:
        return _tables.read_table(table, _tables.create_options(keywords, self._native))

    def _read_pairs(self, table: Frame, keywords: Mapping[str, Any]) -> InputTable:
        return _tables.read_table(table, _tables.create_options(keywords, self._native).for_pairs())

    def _resolve_histories(self, table: InputTable) -> _native.Histories:
        data = table.to_dataset()
        return _runtime.run_interruptibly(lambda: self._native.resolve_histories(data))

    def _read_histories(
        self, history: Frame, keywords: Mapping[str, Any]
    ) -> tuple[InputTable, _native.Histories]:
        table = self._read_table(history, keywords)
        histories = self._resolve_histories(table)
        _runtime.emit_messages(histories.check_matches())
        return table, histories

    def _create_columns(
        self, lists: "Lists", item_column: str, item_ids: Array, has_reasons: bool = False
    ) -> tuple[Array, dict[str, Any]]:
        """The length of each list, and a row for each of their entries."""
        _runtime.emit_messages(lists["messages"])
        lengths = np.frombuffer(lists["lengths"], np.uint32).astype(np.int64)
        items = np.frombuffer(lists["items"], np.uint32)
        starts = np.repeat(lengths.cumsum() - lengths, lengths)
        columns = {
            item_column: item_ids[items],
            "rank": np.arange(1, len(items) + 1) - starts,
            "score": np.frombuffer(lists["scores"], np.float32).copy(),
        }
        if self._titles is not None:
            columns["title"] = self._titles[items]
        is_popular = np.frombuffer(lists["is_popular"], bool)
        if is_popular.any():
            columns["source"] = np.where(is_popular, "popular", "personal").astype(object).repeat(lengths)
        if has_reasons:
            reasons = item_ids[np.frombuffer(lists["reasons"], np.uint32)].tolist()
            bounds = pairwise([0, *np.frombuffer(lists["reason_counts"], np.uint32).cumsum().tolist()])
            columns["because"] = _values.create_object_array([reasons[start:end] for start, end in bounds])
        if self._is_cold_start is not None:
            columns["cold_start"] = self._is_cold_start[items]
        return lengths, columns

    def _create_pairs_frame(self, given: Frame, pairs: InputTable, name: str, values: bytes) -> Frame:
        """The users and items of the table `given`, which was read as `pairs`, and a value for each row."""
        numbers = np.frombuffer(values, np.float32).copy()
        kind = _frames.get_kind(given, self._kind)
        if pairs.column_indices and _frames.get_kind(pairs.frame) == kind:
            indices = {role: pairs.column_indices[role] for role in ("user", "item")}
            return _frames.select_columns(pairs.frame, indices, name, numbers)
        user_ids, item_ids = pairs.records.list_pairs()
        users = pairs.restore_users(user_ids, kind)
        items = _values.restore_ids(item_ids, pairs.get_id_type("item"))
        return _frames.create_frame(kind, {"user": users, "item": items, name: numbers})

    def recommend(
        self, history: Frame | History = (), k: int | None = None, *, candidates: Any = None, **keywords: Any
    ) -> Frame:
        """The best items for one history, or for each user of a table.

        Args:
            history: A table of histories, or one user's: a list of liked ids; a dict or a pandas series
                from ids to ratings or counts; or a list of dicts with an "item" and any of "value",
                "time" and "event".
            k: The number of items for each user. The default is 10.
            candidates: Score only these. For one user they are ids, which are returned best first.
                For a table they are a table of users and items, whose rows are answered in order.
            **keywords: Any of the following and, for a table, the keywords for reading.

        Keyword Args:
            user: For one history, a user of `with_histories`, to whose events `history` is appended.
                For a table, its column of users.
            allow, exclude: Ids.
            where: Conditions on the item table, like `["price<=20", "brand!=Acme"]`, or a dict from
                a column to its accepted values.
            genres, from_year, to_year: Conditions on genres and years.
            max_per: A dict from a column to the maximum number of items that share a value in it.
            boost: A dict from a condition to the amount, in logits, that is added to a score.
            offset: The number of items to skip, for paging.
            obscurity: From -1, which favors popular items, to 1, which favors obscure ones.
            shared_genres: Whether to favor the genres and years of the history's likes.
            keep_seen: Whether the history's own items may be listed.
            why: The number of liked items to give as reasons for each item. `True` is 2.

        Returns:
            A frame of user (for a table), item, rank and score. It also has `title` if titles are known,
            `source` if any user is a cold-start user and gets the popular items, `because` with `why`,
            and `cold_start` if the model has items without events.
        """
        if not _frames.is_table(history):
            if _frames.is_table(candidates) and not isinstance(candidates, str):
                raise TypeError("for one history, `candidates` is a list of ids, and not a table")
            return self._recommend_one(history, k, {"candidates": candidates, **keywords})
        read_keywords, query_keywords = _tables.partition_keywords(keywords)
        query = _requests.create_query(k, query_keywords)
        table, histories = self._read_histories(history, read_keywords)
        if candidates is None:
            return self._recommend_all(table, histories, query, _frames.get_kind(history, self._kind))
        for name, value in {"k": k, **{it: keywords.get(it) for it in ("offset", "max_per", "why")}}.items():
            if value:
                raise ValueError(f"`{name}` would have no effect, since `candidates` scores each given pair")
        pairs = self._read_pairs(candidates, read_keywords)
        _runtime.emit_messages(self._native.check_query(query))
        scores = _runtime.run_interruptibly(lambda: self._native.score_pairs(histories, pairs.records, query))
        return self._create_pairs_frame(candidates, pairs, "score", scores)

    def _recommend_all(
        self, table: InputTable, histories: _native.Histories, query: _native.Query, kind: FrameKind
    ) -> Frame:
        lists = _runtime.run_cancellably(lambda token: self._native.recommend_all(histories, query, token))
        item_ids = self._get_item_ids(table.get_id_type("item"), kind)
        lengths, columns = self._create_columns(lists, "item", item_ids, query.reason_count > 0)
        users = table.restore_users(histories.list_users(), kind)
        return _frames.create_frame(kind, {"user": users.repeat(lengths), **columns})

    def _recommend_one(self, history: History, k: int | None, keywords: dict[str, Any]) -> Frame:
        stored_user = None
        if (user := keywords.pop("user", None)) is not None:
            if self._histories is None:
                raise ValueError(f"there are no stored histories for user={user!r}; call `with_histories`")
            stored_user = (self._histories, _values.format_values([user])[0])
        query = _requests.create_query(k, keywords)
        events = _requests.list_events(history, self._schema)
        lists = self._native.recommend(_values.to_json(events), stored_user, query)
        id_type = _values.infer_id_type(_requests.list_items(events), self._item_type)
        item_ids = self._get_item_ids(id_type, self._kind)
        _, columns = self._create_columns(lists, "item", item_ids, query.reason_count > 0)
        return _frames.create_frame(self._kind, columns)

    def similar(self, items: Any, k: int = 10, **filters: Any) -> Frame:
        """The items most like one item, or like each of several, with the filters of `recommend`.

        Args:
            items: An id, or a list of ids. A single string may also be an item's exact title.

        Returns:
            A frame of item, similar, rank and score.

        Raises:
            KeyError: If the model does not know an item.
        """
        query = _requests.create_query(k, filters)
        given = _values.to_list(items)
        ids, id_type = _values.format_values(given), _values.infer_id_type(given, self._item_type)
        if isinstance(items, str) and (matches := self._native.search_ids(items)) not in ([], ids):
            if len(matches) > 1:
                raise KeyError(f"the items {matches} all have the title {items!r}; pass one of these ids")
            ids, id_type = matches, self._item_type
        lists = _runtime.run_cancellably(lambda token: self._native.find_similar(ids, query, token))
        lengths, columns = self._create_columns(lists, "similar", self._get_item_ids(id_type, self._kind))
        own_ids = _values.restore_ids(ids, _frames.get_supported_id_type(id_type, self._kind))
        return _frames.create_frame(self._kind, {"item": own_ids.repeat(lengths), **columns})

    def predict(self, history: Frame | History, wanted: Any, **reading: Any) -> Frame:
        """Predicted ratings, from a model of a ratings preset.

        For a table of histories, `wanted` is a table of users and items. For one user's history it
        is a list of items. Each is answered in order.
        """
        if _frames.is_table(history):
            _, histories = self._read_histories(history, reading)
            pairs = self._read_pairs(wanted, reading)
            ratings = _runtime.run_interruptibly(lambda: self._native.predict_pairs(histories, pairs.records))
            return self._create_pairs_frame(wanted, pairs, "prediction", ratings)
        for name in reading:
            raise TypeError(f"unexpected keyword argument {name!r}")
        items = _values.to_list(wanted)
        ids = _values.format_values(items)
        events = _requests.list_events(history, self._schema)
        predictions, messages = self._native.predict(_values.to_json(events), ids)
        _runtime.emit_messages(messages)
        id_type = _frames.get_supported_id_type(_values.infer_id_type(items, self._item_type), self._kind)
        columns = {"item": _values.restore_ids(ids, id_type), "prediction": np.array(predictions, np.float32)}
        return _frames.create_frame(self._kind, columns)

    def explain(self, history: History, items: Any, reasons: int = 2) -> dict[Any, list[Any]]:
        """For each of `items`, the liked items of one history without which its score would fall most."""
        events = _requests.list_events(history, self._schema)
        liked, items = _requests.list_items(events), _values.to_list(items)
        own_ids = dict(zip(_values.format_values(liked), liked, strict=True))
        reason_ids = self._native.explain(_values.to_json(events), _values.format_values(items), reasons)
        return {
            item: [own_ids.get(text, text) for text in texts]
            for item, texts in zip(items, reason_ids, strict=True)
        }

    def evaluate(
        self,
        history: Frame,
        target: Frame,
        k: int | Iterable[int] = (20, 50, 100),
        *,
        keep_seen: bool | None = None,
        **reading: Any,
    ) -> dict[str, Any]:
        """Scores on held-out data, as `cinecoder evaluate --json` gives them: "ndcg@100" and so on."""
        history_data, target_data = (self._read_table(it, reading).to_dataset() for it in (history, target))
        scores, messages = _runtime.run_interruptibly(
            lambda: self._native.evaluate(history_data, target_data, _values.to_list(k), keep_seen)
        )
        _runtime.emit_messages(messages)
        return dict(json.loads(scores))

    def item_vectors(self) -> tuple[Array, Array]:
        """The items' ids, and an embedding for each. Its dot product with a user's is the item's score."""
        indices, values = self._native.embed_items()
        ids = self._get_item_ids(self._item_type, "pandas")[np.frombuffer(indices, np.uint32)]
        return ids, np.frombuffer(values, np.float32).reshape(len(ids), -1).copy()

    def user_vectors(self, history: Frame, **reading: Any) -> tuple[Array, Array]:
        """The ids of a table's users, and a vector for each."""
        table, histories = self._read_histories(history, reading)
        values = _runtime.run_interruptibly(lambda: self._native.embed_users(histories))
        users = table.restore_users(histories.list_users(), "pandas")
        return users, np.frombuffer(values, np.float32).reshape(len(users), -1).copy()

    def with_items(self, items: Frame | Path, *, items_id_column: str | None = None) -> "Model":
        """The same model, with an item table for `where`, `max_per`, `boost` and titles.

        If the model was trained with item features, the table's new items become cold-start items.
        The table is pickled with the model, but is not saved to its file.
        """
        table = _tables.read_item_table(items, items_id_column)
        native, messages = self._native.with_items(table)
        _runtime.emit_messages(messages)
        histories = self._histories and native.transfer_histories(self._histories, self._native)
        return Model(native, self._kind, self._item_type, table, histories)

    def with_histories(self, history: Frame | Path, **reading: Any) -> "Model":
        """The same model, with a table of histories from which `recommend(user=...)` answers.

        The histories are pickled with the model, but are not saved to its file.
        """
        _, histories = self._read_histories(history, reading)
        return Model(self._native, self._kind, self._item_type, self._item_table, histories)

    def save(self, path: Path) -> None:
        """Writes the file that `load`, the command line and the page all read."""
        self._native.save(path)

    def __reduce__(self) -> tuple[Any, ...]:
        item_table = self._item_table and self._item_table.to_json()
        histories = self._histories and (self._histories.list_users(), *self._histories.to_bytes())
        return unpickle, (self._native.to_bytes(), self._kind, self._item_type, item_table, histories)

    def __repr__(self) -> str:
        report = self.report
        return (
            f"<cinecoder.Model {self.settings['preset']}: {report['users']} users, {report['items']} items>"
        )

    def _repr_html_(self) -> str:
        page = html.escape(self._native.render_curves())
        return f'<iframe sandbox srcdoc="{page}" style="width: 100%; height: 30rem; border: 0"></iframe>'


def unpickle(
    file: bytes,
    kind: FrameKind,
    item_type: Any,
    item_table_json: str | None = None,
    history_arrays: tuple[list[str], bytes, bytes] | None = None,
) -> Model:
    """Existing pickles refer to this function by its name, and have only its first three arguments."""
    native = _native.Model.from_bytes(file)
    item_table = None if item_table_json is None else _native.ItemTable.from_json(item_table_json)
    if item_table:
        native, _ = native.with_items(item_table)
    histories = _native.Histories.from_bytes(native, *history_arrays) if history_arrays else None
    return Model(native, kind, item_type, item_table, histories)


def load(path: Path) -> Model:
    """Opens a model file.

    A file holds ids as text. They are returned in the type that a call gives them in. Where a call
    gives none, they are integers if they all look like integers.
    """
    return Model(_native.Model.load(path), _frames.DEFAULT_KIND, pa.int64())
