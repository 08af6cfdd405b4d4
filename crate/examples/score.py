"""Recommends from a cinecoder ranking model with numpy alone.

python score.py MODEL ITEM_ID...

The ids are one user's likes, without times, as one user's rows in `cinecoder recommend --history`.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# The value of `placed` for an item that counts in a history, and is never listed.
INPUT_ONLY = 2
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "leaky-relu": lambda x: np.maximum(x, 0.01 * x),
    "elu": lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)),
    "selu": lambda x: 1.050701 * np.maximum(x, 0) + 1.7580993 * np.expm1(np.minimum(x, 0)),
    "none": lambda x: x,
}
DTYPES = {"F32": "<f4", "U32": "<u4", "U8": "u1", "I8": "i1"}
LENGTH_BYTES = 8
LIST_LENGTH = 10
MAX_VERSION = 3
# What a model that has learned repeats adds for an item that the user has had once.
REPEAT_BONUS = 1 + 2 * float(np.log(2))


@dataclass
class Model:
    """The settings and the tensors of a model file."""

    config: dict[str, str]
    tensors: dict[str, Array]
    like_from: float
    full_count: float | None


def load_model(path: Path) -> Model:
    """Reads a safetensors file: the length of a JSON header, the header, and then the tensors."""
    data = path.read_bytes()
    header_end = LENGTH_BYTES + int.from_bytes(data[:LENGTH_BYTES], "little")
    header = json.loads(data[LENGTH_BYTES:header_end])
    metadata = json.loads(header.pop("__metadata__")["cinecoder"])
    if metadata["version"] > MAX_VERSION:
        sys.exit(f"this script reads model files up to version {MAX_VERSION}")
    tensors = {}
    for name, entry in header.items():
        count = int(np.prod(entry["shape"]))
        offset = header_end + entry["data_offsets"][0]
        values = np.frombuffer(data, DTYPES[entry["dtype"]], count, offset)
        tensors[name] = values.reshape(entry["shape"])
    # A compact file has each weight quantized to an integer multiple of its row's step.
    for name, values in tensors.items():
        if values.dtype == np.int8:
            tensors[name] = values * tensors[f"{name}.step"][:, None]
    return Model(metadata["config"], tensors, metadata["feedback"]["like_from"], metadata.get("full_count"))


def find_known_items(model: Model) -> Array:
    """Whether the model has learned anything of each item, from users or from its features."""
    is_known: Array = model.tensors["counts"] > 0
    if model.config.get("hidden", "none") == "none":
        return np.isin(np.arange(len(is_known)), model.tensors["shallow.items"])
    if "placed" in model.tensors:
        is_known |= model.tensors["placed"] > 0
    return is_known


def compute_like_weight(model: Model) -> float:
    """The input for a plain like. It is below 1 if the model was trained on counts or weights."""
    if model.config.get("weighted") != "true" or model.full_count is None:
        return 1.0
    count = max(model.like_from, 1.0)
    return min(1.0, float(np.sqrt(np.log1p(count) / np.log1p(model.full_count))))


def encode(model: Model, layer: int, x: Array) -> Array:
    """x W + b, with one of the encoder's layers."""
    weight = model.tensors[f"encoder.{layer}.weight"]
    bias = model.tensors[f"encoder.{layer}.bias"][0]
    return np.asarray(x @ weight + bias)


def get_decoder_weight(model: Model, layer: int) -> Array:
    """A tied decoder has no weights of its own, and uses the encoder's."""
    owner = "encoder" if model.config["tied"] == "true" else "decoder"
    return model.tensors[f"{owner}.{layer}.weight"]


def decode(model: Model, layer: int, x: Array) -> Array:
    """W x + c, with the decoder's layer that mirrors the encoder's of the same number."""
    bias = model.tensors[f"decoder.{layer}.bias"][0]
    return np.asarray(get_decoder_weight(model, layer) @ x + bias)


def rms_norm(x: Array) -> Array:
    return np.asarray(x / np.sqrt(np.mean(x * x) + 1e-5))


def compute_network_scores(model: Model, liked: list[int]) -> Array:
    """The network's scores, less the items' biases."""
    activate = ACTIVATIONS[model.config["activation"]]
    depth = len(model.config["hidden"].split(","))
    inner_layers = range(1, depth)
    is_residual = model.config.get("skip") == "true" and depth > 1

    # The input is the same for each liked item and 0 elsewhere, so the first layer is a sum of rows.
    x: Array = model.tensors["encoder.0.weight"][liked].sum(0)
    if model.config["input"] == "unit":
        x = x / np.sqrt(len(liked))
    else:
        x = x * compute_like_weight(model)
    x = x + model.tensors["encoder.0.bias"][0]

    if is_residual:
        skipped = []
        for layer in inner_layers:
            skipped.append(x)
            x = activate(encode(model, layer, rms_norm(x)))
        for layer in reversed(inner_layers):
            x = decode(model, layer, x) + skipped.pop()
    else:
        x = activate(x)
        for layer in inner_layers:
            x = activate(encode(model, layer, x))
        for layer in reversed(inner_layers):
            x = activate(decode(model, layer, x))
    return np.asarray(get_decoder_weight(model, 0) @ x)


def compute_scores(model: Model, liked: list[int]) -> Array:
    """Every item's score, for someone who likes the items in these rows."""
    total: Array = model.tensors["decoder.0.bias"][:, 0].copy()
    if model.config.get("hidden", "none") != "none":
        total += compute_network_scores(model, liked)
    # The file calls EASE's item-to-item weights "shallow". They may cover only some of the items.
    if "shallow.items" in model.tensors:
        covered = model.tensors["shallow.items"]
        is_liked = np.isin(covered, liked)
        total[covered] += model.tensors["shallow.weight"][is_liked].sum(0)
    return total


def main() -> None:
    model = load_model(Path(sys.argv[1]))
    if model.config.get("loss") == "masked":
        sys.exit("this model predicts ratings; give one that ranks")
    item_ids: list[str] = json.loads(model.tensors["items"].tobytes())
    if unknown := set(sys.argv[2:]) - set(item_ids):
        sys.exit(f"the model has no item with the id {min(unknown)}")
    is_known = find_known_items(model)
    given_rows = {item_ids.index(item_id) for item_id in sys.argv[2:]}
    liked = [row for row in sorted(given_rows) if is_known[row]]
    if not liked:
        sys.exit("give the id of at least one item that the model knows")

    is_listable = is_known & (model.tensors.get("placed", 0) != INPUT_ONLY)
    score = np.where(is_listable, compute_scores(model, liked), -np.inf)
    if model.config.get("keep-seen") == "true":
        score[liked] += REPEAT_BONUS
    else:
        score[liked] = -np.inf
    best_first = np.argsort(-score, kind="stable")
    for row in best_first[:LIST_LENGTH]:
        if np.isfinite(score[row]):
            print(item_ids[row], score[row])


if __name__ == "__main__":
    main()
