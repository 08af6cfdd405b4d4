"""Spark on a local cluster, in a classic session and through Spark Connect."""

import os
import socket
import sys
from collections.abc import Iterator
from pathlib import Path

import cinecoder
import cinecoder.spark
import pandas as pd
import pyspark
import pytest
from pyspark.sql import SparkSession
from pyspark.sql.connect.session import SparkSession as ConnectSession

HOST = "127.0.0.1"


@pytest.fixture(scope="module")
def cluster() -> Iterator[SparkSession]:
    """Two executor processes on this machine, and a Spark Connect server in their driver."""
    os.environ.update(
        SPARK_HOME=str(Path(pyspark.__file__).parent),
        SPARK_SCALA_VERSION="2.13",
        SPARK_LOCAL_IP=HOST,
        PYSPARK_PYTHON=sys.executable,
    )
    with socket.create_server((HOST, 0)) as listener:
        free_port = listener.getsockname()[1]
    settings = {
        "spark.driver.host": HOST,
        "spark.driver.bindAddress": HOST,
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": HOST,
        "spark.connect.grpc.binding.port": free_port,
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "2",
        # Small batches split users' histories.
        "spark.sql.execution.arrow.maxRecordsPerBatch": "500",
    }
    with SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate() as session:
        yield session


@pytest.fixture(params=["classic", "connect"])
def spark(
    cluster: SparkSession, request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch
) -> Iterator[SparkSession]:
    if request.param == "classic":
        yield cluster
        return
    port = cluster.conf.get("spark.connect.grpc.binding.port")
    # This variable selects the implementation of `pyspark.sql.functions`.
    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
    session = ConnectSession(f"sc://{HOST}:{port}")
    yield session
    session.client.close()


def test_fit_equals_training_on_the_driver(
    spark: SparkSession, ratings: pd.DataFrame, model: cinecoder.Model, tmp_path: Path
) -> None:
    ratings.to_parquet(tmp_path / "log.parquet")
    fitted = cinecoder.spark.fit(spark.read.parquet(str(tmp_path / "log.parquet")))
    assert fitted.model.report["validation"] == model.report["validation"]


def test_transform_equals_recommend(
    spark: SparkSession, ratings: pd.DataFrame, items: pd.DataFrame, model: cinecoder.Model
) -> None:
    histories = ratings[ratings.userId <= 30]
    model = model.with_items(items)
    query = {"k": 5, "where": "price<=20", "max_per": {"brand": 1}, "why": 1}
    expected = model.recommend(histories, **query)
    lists = cinecoder.spark.SparkModel(model).transform(spark.createDataFrame(histories), **query)
    rows = lists.orderBy("user", "rank").collect()
    assert len(rows) == 150
    assert [(row.user, row.item, row.because) for row in rows] == list(
        expected[["user", "item", "because"]].itertuples(index=False)
    )


def test_batch_of_unknown_items_gets_the_popular_items(spark: SparkSession, model: cinecoder.Model) -> None:
    histories = spark.range(3).selectExpr("id as userId", "-1 - id as movieId", "5.0d as rating")
    rows = cinecoder.spark.SparkModel(model).transform(histories, k=1).collect()
    assert [row.item for row in rows] == [model.recommend([], k=1).item[0]] * 3


def test_log_is_aggregated_and_its_users_are_sampled(spark: SparkSession) -> None:
    # Each of 400 users views each of five items five times, which adds up to a like.
    log = spark.range(10_000).selectExpr("id % 400 as user", "id div 400 % 5 as item", "'view' as type")
    keywords = {"event": "type", "weights": {"view": 1}, "like_from": 5, "holdout": 0, "epochs": 1}
    assert cinecoder.spark.fit(log, **keywords).model.report["interactions"] == 2000
    with pytest.warns(cinecoder.CinecoderWarning, match="50.0% of the users"):
        report = cinecoder.spark.fit(log, most_bytes=40_000, **keywords).model.report
    assert 150 < report["users"] < 250 and report["interactions"] == 5 * report["users"]


@pytest.mark.parametrize("time", ["20240101 + id div 400", "date_add(date'2024-01-01', int(id div 400))"])
def test_aggregation_keeps_each_day(spark: SparkSession, time: str) -> None:
    log = spark.range(10_000).selectExpr("id % 400 as user", "id % 400 % 7 as item", f"{time} as time")
    report = cinecoder.spark.fit(log, holdout=0, epochs=1).model.report
    days = pd.to_datetime([report["first_time"], report["last_time"]], unit="s")
    assert days.to_list() == [pd.Timestamp("2024-01-01"), pd.Timestamp("2024-01-25")]
