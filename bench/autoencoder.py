"""Moussawi 2018 in PyTorch, written plainly and as an expert would. `peers.py` runs it."""

import itertools
import math
import time
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from protocol import Array

BATCH = 500
HIDDEN = 200
DROPOUT = 0.5
LEARNING_RATE = 1e-3
WEIGHT_DECAY = 2e-5
WARMUP_STEPS = 5


def iterate_batches(train: sp.csr_matrix) -> Iterator[sp.csr_matrix]:
    """Shuffled users, epoch after epoch."""
    rng = np.random.default_rng(0)
    while True:
        order = rng.permutation(train.shape[0])
        for start in range(0, len(order), BATCH):
            yield train[order[start : start + BATCH]]


def count_steps_per_epoch(train: sp.csr_matrix) -> int:
    users: int = train.shape[0]
    return math.ceil(users / BATCH)


def create_embeddings(items: int, device: torch.device) -> torch.Tensor:
    return torch.nn.init.xavier_uniform_(torch.empty(items, HIDDEN, device=device))


def select_rows(embeddings: torch.Tensor, columns: torch.Tensor | None) -> torch.Tensor:
    """The rows of the sampled items, or all rows without sampling."""
    return embeddings if columns is None else embeddings.index_select(0, columns)


class Autoencoder:
    """logits = tanh(dropout(history / |history|) E + b) Dᵀ + c"""

    def __init__(self, items: int, device: str, *, sampling: bool, tuned: bool, bf16: bool) -> None:
        torch.manual_seed(0)
        self.items = items
        self.device = torch.device(device)
        self.sampling = sampling
        self.tuned = tuned
        self.bf16 = bf16
        self.encoder = create_embeddings(items, self.device).requires_grad_()
        self.decoder = create_embeddings(items, self.device).requires_grad_()
        self.latent_bias = torch.zeros(HIDDEN, device=self.device, requires_grad=True)
        self.item_bias = torch.zeros(items, device=self.device, requires_grad=True)

    def fit(self, train: sp.csr_matrix, steps: int) -> float:
        """Trains, and returns the milliseconds that a step took after the first few."""
        if steps <= WARMUP_STEPS:
            raise SystemExit(f"more than {WARMUP_STEPS} steps are needed to time one")
        weights = {"params": [self.encoder, self.decoder], "weight_decay": WEIGHT_DECAY}
        biases = {"params": [self.latent_bias, self.item_bias]}
        adam = torch.optim.Adam([weights, biases], lr=LEARNING_RATE, fused=self.tuned)
        milestones = [steps * 6 // 10, steps * 8 // 10]
        schedule = torch.optim.lr_scheduler.MultiStepLR(adam, milestones)
        compute_gradients = self.compute_tuned_gradients if self.tuned else self.compute_plain_gradients

        for step, batch in enumerate(itertools.islice(iterate_batches(train), steps)):
            if step == WARMUP_STEPS:
                start = self.read_clock()
            adam.zero_grad()
            compute_gradients(batch)
            adam.step()
            schedule.step()
        return (self.read_clock() - start) * 1e3 / (steps - WARMUP_STEPS)

    def sample_items(self, batch: sp.csr_matrix) -> tuple[torch.Tensor | None, torch.Tensor]:
        """The items that anyone in the batch has, and the batch over them as [users, columns]."""
        users = batch.shape[0]
        entry_rows = np.repeat(np.arange(users), np.diff(batch.indptr))
        entry_columns = batch.indices.astype(np.int64)
        columns = None
        width = self.items
        if self.sampling:
            present = np.bincount(batch.indices, minlength=self.items) > 0
            column_of_item = np.cumsum(present) - 1
            entry_columns = column_of_item[batch.indices]
            columns = self.to_device(np.flatnonzero(present))
            width = len(columns)
        target = torch.zeros(users, width, device=self.device)
        target[self.to_device(entry_rows), self.to_device(entry_columns)] = 1
        return columns, target

    def decode(self, sums: torch.Tensor, columns: torch.Tensor | None) -> torch.Tensor:
        latent = torch.tanh(sums + self.latent_bias)
        return F.linear(latent, select_rows(self.decoder, columns), select_rows(self.item_bias, columns))

    def compute_plain_gradients(self, batch: sp.csr_matrix) -> None:
        columns, target = self.sample_items(batch)
        inputs = F.dropout(F.normalize(target), DROPOUT)
        logits = self.decode(inputs @ select_rows(self.encoder, columns), columns)
        loss = F.binary_cross_entropy_with_logits(logits, target, reduction="sum") / len(target)
        loss.backward()

    def compute_tuned_gradients(self, batch: sp.csr_matrix) -> None:
        columns, target = self.sample_items(batch)
        sizes = np.diff(batch.indptr)
        unit_length = np.repeat(sizes.astype(np.float32) ** -0.5, sizes)
        inputs = F.dropout(self.to_device(unit_length), DROPOUT)
        items = self.to_device(batch.indices.astype(np.int64))
        offsets = self.to_device(batch.indptr[:-1].astype(np.int64))
        sums = F.embedding_bag(items, self.encoder, offsets, mode="sum", per_sample_weights=inputs)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            logits = self.decode(sums, columns)
        # The loss's gradient is known in closed form, which spares two passes over the logits.
        logit_gradients = logits.detach().sigmoid().sub_(target)
        logits.backward(logit_gradients.div_(len(target)))

    def score(self, histories: sp.csr_matrix) -> Array:
        with torch.no_grad():
            inputs = F.normalize(self.to_device(histories.toarray()))
            logits = self.decode(inputs @ self.encoder, None)
        return np.asarray(logits.cpu())

    def to_device(self, values: Array) -> torch.Tensor:
        return torch.from_numpy(values).to(self.device)

    def read_clock(self) -> float:
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()
