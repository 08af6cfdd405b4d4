"""SASRec (Kang and McAuley 2018), with a sampled softmax. `future_peers.py` runs it."""

import numpy as np
import torch
import torch.nn.functional as F
from protocol import Array

WIDTH = 64
LENGTH = 100
HEADS = 2
LAYERS = 2
DROPOUT = 0.2
BATCH = 128
NEGATIVES = 1024
LEARNING_RATE = 5e-3
WARMUP_STEPS = 100


class Sequences:
    """Every user's items in order of time, laid end to end."""

    def __init__(self, items: Array, sizes: Array) -> None:
        self.items = torch.tensor(items)
        self.ends = torch.tensor(sizes.cumsum())
        self.starts = self.ends - torch.tensor(sizes)

    def get_latest(self, users: torch.Tensor, count: int) -> tuple[torch.Tensor, torch.Tensor]:
        """The users' last items as [users, count], and a mask of those that are not padding. Padding comes last."""
        ends = self.ends[users]
        firsts = torch.maximum(self.starts[users], ends - count)
        positions = firsts[:, None] + torch.arange(count)
        mask = positions < ends[:, None]
        return self.items[positions.clamp(max=len(self.items) - 1)], mask


class SasRec:
    """A causal transformer whose state after each item points at the next item's embedding."""

    def __init__(self, items: int) -> None:
        torch.manual_seed(0)
        self.embeddings = torch.nn.Parameter(torch.randn(items, WIDTH) * 0.02)
        self.positions = torch.nn.Parameter(torch.randn(LENGTH, WIDTH) * 0.02)
        layer = torch.nn.TransformerEncoderLayer(
            WIDTH, HEADS, dim_feedforward=4 * WIDTH, dropout=0.0, batch_first=True, norm_first=True
        )
        last_norm = torch.nn.LayerNorm(WIDTH)
        self.layers = torch.nn.TransformerEncoder(layer, LAYERS, last_norm, enable_nested_tensor=False)
        self.causal = torch.nn.Transformer.generate_square_subsequent_mask(LENGTH)

    def compute_states(self, items: torch.Tensor) -> torch.Tensor:
        """From [users, LENGTH] to [users, LENGTH, WIDTH]."""
        inputs = F.embedding(items, self.embeddings) * WIDTH**0.5 + self.positions
        inputs = F.dropout(inputs, DROPOUT, self.layers.training)
        return self.layers(inputs, self.causal, is_causal=True)

    def compute_loss(self, items: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        has_next = mask[:, 1:]
        states = self.compute_states(items[:, :-1])[has_next]
        next_items = items[:, 1:][has_next]
        random_items = torch.randint(len(self.embeddings), (NEGATIVES,))
        positive_logits = (states * F.embedding(next_items, self.embeddings)).sum(1)
        negative_logits = (states @ F.embedding(random_items, self.embeddings).T).logsumexp(1)
        return F.softplus(negative_logits - positive_logits).mean()

    def fit(self, sequences: Sequences, steps: int) -> None:
        def compute_rate_factor(step: int) -> float:
            warmup = (step + 1) / WARMUP_STEPS
            decay = 1 - step / steps
            return min(warmup, decay)

        adam = torch.optim.AdamW(
            [self.embeddings, self.positions, *self.layers.parameters()], LEARNING_RATE, fused=True
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(adam, compute_rate_factor)
        for _ in range(steps):
            users = torch.randint(len(sequences.ends), (BATCH,))
            items, mask = sequences.get_latest(users, LENGTH + 1)
            adam.zero_grad()
            self.compute_loss(items, mask).backward()
            adam.step()
            schedule.step()

    def score(self, sequences: Sequences, users: Array) -> Array:
        self.layers.eval()
        items, mask = sequences.get_latest(torch.tensor(users), LENGTH)
        last_position = mask.sum(1) - 1
        with torch.no_grad():
            last_states = self.compute_states(items)[torch.arange(len(users)), last_position]
            return np.asarray(last_states @ self.embeddings.T)
