"""Training from a Spark frame, and recommending for all its users on the cluster.

It uses only the DataFrame API, so it works in a classic session and through Spark Connect.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, functions, types

from . import _native, _requests, _runtime, _tables, _training
from ._model import Model

SAMPLE_ROWS = 100_000
"""The rows from which the meaning of the values is inferred."""
NUMBER_BYTES_PER_ROW = 24
"""Arrow's bytes for one aggregated row, besides its ids."""
SECONDS_PER_DAY = 86_400
HASH_BUCKETS = 1_000_000
SECONDS_COLUMN = "_cinecoder_seconds"


def get_column(name: str) -> Any:
    """A column whose name may contain dots or spaces."""
    return functions.col("`" + name.replace("`", "``") + "`")


@dataclass
class EventLog:
    """The columns of a Spark frame that the library reads."""

    frame: DataFrame
    names: dict[str, str]
    """The column of each role."""
    sample: Any
    """The first rows, as an Arrow table. Every executor infers the time format from these."""


def inspect_log(frame: DataFrame, options: _native.ReadOptions) -> EventLog:
    sample = frame.limit(_native.FrameReader.SAMPLE_ROWS).toArrow()
    reader = _tables.create_reader(sample, options)
    names = _tables.get_column_names(reader.schema())
    if not names:
        raise ValueError("a Spark frame must have a row for each event, and this one has a row for each user")
    sample = sample.select(reader.required_columns())
    return EventLog(frame.select(*map(get_column, sample.column_names)), names, sample)


def append_seconds(log: EventLog) -> DataFrame:
    """The log with each row's seconds since 1970, as the library reads them."""
    frame, names, sample = log.frame, log.names, log.sample
    time_type = frame.schema[names["time"]].dataType
    if isinstance(time_type, types.TimestampType | types.TimestampNTZType | types.DateType):
        seconds = functions.unix_seconds(get_column(names["time"]).cast("timestamp"))
        return frame.withColumn(SECONDS_COLUMN, seconds)
    keywords = {"value": False, **{role: names[role] for role in ("user", "item", "time")}}

    def convert_times(batches: Iterable[Any]) -> Iterator[Any]:
        options = _tables.create_options(keywords)
        for batch in batches:
            times = _tables.read_table(batch, options, sample).records.times()
            yield batch.append_column(SECONDS_COLUMN, pa.array(np.frombuffer(times, np.uint32), pa.int64()))

    schema = types.StructType([*frame.schema.fields, types.StructField(SECONDS_COLUMN, types.LongType())])
    return frame.mapInArrow(convert_times, schema)


def aggregate_by_day(log: EventLog, value_kind: str) -> DataFrame:
    """A row for each user, item, kind of event and day. Counts add up, and the latest rating wins."""
    frame, names = log.frame, log.names
    aggregated_names = (names.get("time"), None if value_kind == "pairs" else names.get("value"))
    keys = [get_column(name) for name in frame.columns if name not in aggregated_names]
    aggregates = []
    if "time" in names:
        frame, order = append_seconds(log), functions.col(SECONDS_COLUMN)
        keys.append(functions.floor(order / SECONDS_PER_DAY).alias("_day"))
        aggregates.append(functions.max_by(get_column(names["time"]), order).alias(names["time"]))
        order = functions.coalesce(order, functions.lit(0))
    else:
        frame, order = (
            frame.withColumn("_row", functions.monotonically_increasing_id()),
            functions.col("_row"),
        )
    if value_kind == "ratings":
        rating = get_column(names["value"])
        latest_rating = functions.max_by(rating, functions.when(rating.isNotNull(), order))
        aggregates.append(latest_rating.alias(names["value"]))
    elif value_kind == "counts":
        count = get_column(names["value"]) if "value" in names else functions.lit(1)
        if "event" in names:
            count = functions.coalesce(count, functions.lit(1))
        aggregates.append(functions.sum(count).alias(names.get("value", "count")))
    if not aggregates:
        return frame.select(*keys).distinct()
    return frame.groupBy(*keys).agg(*aggregates).drop("_day")


def sample_users(frame: DataFrame, names: Mapping[str, str], max_bytes: int) -> DataFrame:
    """All of a frame, or the rows of as many users as fit in `max_bytes`."""
    user, item = get_column(names["user"]), get_column(names["item"])
    user_bytes, item_bytes = (
        functions.greatest(functions.length(ids.cast("string")) + 4, functions.lit(8)) for ids in (user, item)
    )
    [(total_bytes,)] = frame.agg(functions.sum(user_bytes + item_bytes + NUMBER_BYTES_PER_ROW)).collect()
    if not total_bytes or total_bytes <= max_bytes:
        return frame
    fraction = max_bytes / total_bytes
    _runtime.emit_warning(
        f"the aggregated log takes {total_bytes / 1e9:.2f} GB, so the model trains on {fraction:.1%} of the "
        "users; raise `most_bytes` for more"
    )
    return frame.where(functions.pmod(functions.xxhash64(user), HASH_BUCKETS) < fraction * HASH_BUCKETS)


def regroup_by_user(batches: Iterable[Any], user_column: str) -> Iterator[Any]:
    """Tables that each hold all the rows of their users, from batches that are sorted by user."""
    pending: list[Any] = []
    for batch in filter(len, batches):
        ids = batch.column(user_column)
        last_user_start = pc.index(pc.equal(ids, ids[-1]), True).as_py()
        if last_user_start > 0 or (pending and pending[-1].column(user_column)[-1] != ids[0]):
            yield pa.Table.from_batches([*pending, batch.slice(0, last_user_start)])
            pending = []
        pending.append(batch.slice(last_user_start))
    if pending:
        yield pa.Table.from_batches(pending)


@dataclass
class SparkModel:
    """A model on the driver. `SparkModel(cinecoder.load(path))` takes one that was trained elsewhere."""

    model: Model

    def transform(self, frame: DataFrame, k: int = 10, **keywords: Any) -> DataFrame:
        """Each user's best `k` items, as a Spark frame of user, item, rank and score.

        It also has `because` with `why`, and `cold_start` if the model has items without events. It
        takes the keywords for reading of `cinecoder.fit`, and the filters of `Model.recommend`.
        """
        model = self.model
        read_keywords, query_keywords = _tables.partition_keywords(keywords)
        query = _requests.create_query(k, query_keywords)
        _runtime.emit_messages(model._native.check_query(query))
        log = inspect_log(frame, _tables.create_options(read_keywords, model._native))
        names, sample = log.names, log.sample
        user, item = get_column(names["user"]), get_column(names["item"])

        item_type = frame.schema[names["item"]].dataType
        arrow_item_type = sample.schema.field(names["item"]).type
        fields = [
            ("user", frame.schema[names["user"]].dataType, sample.schema.field(names["user"]).type),
            ("item", item_type, arrow_item_type),
            ("rank", types.LongType(), pa.int64()),
            ("score", types.FloatType(), pa.float32()),
        ]
        if query.reason_count:
            fields.append(("because", types.ArrayType(item_type), pa.list_(arrow_item_type)))
        if model._is_cold_start is not None:
            fields.append(("cold_start", types.BooleanType(), pa.bool_()))
        schema = types.StructType([types.StructField(name, spark_type) for name, spark_type, _ in fields])
        arrow_schema = pa.schema([(name, arrow_type) for name, _, arrow_type in fields])

        # The model is part of this closure, since Spark Connect has no broadcast variables.
        def recommend_partition(batches: Iterable[Any]) -> Iterator[Any]:
            options = _tables.create_options({**read_keywords, **names}, model._native)
            partition_query = _requests.create_query(k, query_keywords)
            for rows in regroup_by_user(batches, names["user"]):
                table = _tables.read_table(rows, options, sample)
                # Unlike a whole table, one batch may have only unknown items. Its users get the popular ones.
                lists = model._recommend_all(table, model._resolve_histories(table), partition_query, "arrow")
                yield from lists.select(arrow_schema.names).cast(arrow_schema).to_batches()

        rows = log.frame.where(user.isNotNull() & item.isNotNull())
        return rows.repartition(user).sortWithinPartitions(user).mapInArrow(recommend_partition, schema)


def fit(frame: DataFrame, *, most_bytes: int = 900_000_000, **keywords: Any) -> SparkModel:
    """Aggregates a log on the cluster, and trains on the driver.

    Args:
        frame: A Spark frame with a row for each event.
        most_bytes: If the aggregated log is larger than this, a random sample of its users is taken.
            The default is within Spark's default `spark.driver.maxResultSize`; raise the two together.
        **keywords: Those of `cinecoder.fit`.
    """
    base_model = _training.load_base_model(keywords.get("start_from"))
    read_keywords, _ = _tables.partition_keywords(keywords)
    native_base = base_model._native if base_model else None
    log = inspect_log(frame, _tables.create_options(read_keywords, native_base))
    names = log.names
    options = _tables.create_options({**read_keywords, **names}, native_base)
    sample = _tables.read_table(log.frame.limit(SAMPLE_ROWS).toArrow(), options)
    value_kind = _native.Dataset(sample.records, options, None).get_value_kind()
    aggregated = aggregate_by_day(log, value_kind).persist()
    try:
        table = sample_users(aggregated, names, most_bytes).toArrow()
    finally:
        aggregated.unpersist()
    inferred: dict[str, Any] = {**names, "start_from": base_model}
    if value_kind == "counts":
        inferred.setdefault("value", "count")
    if value_kind != "pairs":
        inferred["values"] = value_kind
    return SparkModel(_training.fit(table, **{**keywords, **inferred}))
