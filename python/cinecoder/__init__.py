"""A fast autoencoder recommender.

>>> model = cinecoder.fit(events, user="user", item="item")
>>> model.recommend(events, k=10)
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["CinecoderWarning", "Model", "Split", "fit", "load", "split"]

if TYPE_CHECKING:
    from ._model import Model, load
    from ._runtime import CinecoderWarning
    from ._splitting import Split, split
    from ._training import fit
else:
    _MODULES = {
        "CinecoderWarning": "_runtime",
        "Model": "_model",
        "load": "_model",
        "Split": "_splitting",
        "split": "_splitting",
        "fit": "_training",
    }

    # Each is imported at its first use, so that the command starts without numpy and Arrow.
    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'cinecoder' has no attribute {name!r}")
        return getattr(import_module(f".{_MODULES[name]}", __name__), name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
