"""Cross-entropy over many candidates. Loss and gradient are taken chunk by chunk, so the logits stay in cache."""

from functools import reduce
from operator import iadd
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from recsys_core.kernels import add_scaled, inlined, kernel, quick_exp
from recsys_core.parallel import THREADS, blocks, serial_blas, spread

_CHUNK_ROWS = 256


def softmax_loss(
    queries: torch.Tensor, keys: torch.Tensor, answers: Any, bias: torch.Tensor | None = None
) -> torch.Tensor:
    """The mean over the rows of `queries @ keys.T + bias` of minus the log-chance of the right column.

    `answers` is an array of columns, or a CSR matrix that gives each row any number of them, with weights.
    """
    answers = _as_matrix(answers, len(keys))
    bias = keys.new_zeros(len(keys)) if bias is None else bias
    if queries.device.type == "cpu":
        return _SoftmaxLoss.apply(queries, keys, bias, answers) / max(len(queries), 1)
    right = answers.tocoo()
    row, column, weight = (torch.as_tensor(part, device=queries.device) for part in (*right.coords, right.data))
    return -(functional.log_softmax(queries @ keys.T + bias, dim=1)[row, column] * weight).sum() / max(len(queries), 1)


def _as_matrix(answers: Any, n_keys: int) -> sparse.csr_array:
    if sparse.issparse(answers):
        return answers
    n = len(answers)
    return sparse.csr_array((np.ones(n, dtype=np.float32), answers, np.arange(n + 1)), (n, n_keys))


def sampled_softmax_loss(
    queries: torch.Tensor,
    keys: torch.Tensor,
    answers: Any,
    bias: torch.Tensor,
    negatives: int,
    rng: np.random.Generator,
) -> torch.Tensor:
    """An estimate of `softmax_loss` from so many `negatives`; with 0, the loss itself."""
    if not negatives:
        return softmax_loss(queries, keys, answers, bias)
    columns, answers, correction = sample_columns(answers, len(keys), negatives, rng)
    rows, offsets = (torch.as_tensor(array, device=keys.device) for array in (columns, correction))
    return softmax_loss(queries, keys.index_select(0, rows), answers, bias.index_select(0, rows) + offsets)


def sample_columns(
    answers: Any, n_keys: int, negatives: int, rng: np.random.Generator
) -> tuple[np.ndarray, sparse.csr_array, np.ndarray]:
    """For a softmax over too many keys: the batch's right columns and some others, the answers among them, and a bias.

    The bias lets each sampled column stand for those left out.
    """
    answers, is_right = _as_matrix(answers, n_keys), np.zeros(n_keys, dtype=bool)
    is_right[answers.indices] = True
    others = np.flatnonzero(~is_right)
    sampled = rng.choice(others, min(negatives, len(others)), replace=False)
    columns = np.sort(np.append(np.flatnonzero(is_right), sampled))
    bias = np.where(is_right[columns], 0, np.log(max(len(others), 1) / max(len(sampled), 1)))
    return columns, answers[:, columns], bias.astype(np.float32)


class _SoftmaxLoss(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *inputs: Any) -> torch.Tensor:
        *tensors, answers = inputs
        queries, keys, bias = (tensor.detach().contiguous().numpy() for tensor in tensors)
        right = (answers.indices.astype(np.int32, copy=False), answers.data.astype(np.float32, copy=False))
        starts, for_queries = answers.indptr.astype(np.int64), np.empty_like(queries)

        def work(part: slice) -> tuple[float, np.ndarray, np.ndarray]:
            loss, for_keys, for_bias = 0.0, np.zeros(keys.shape, np.float32), np.zeros_like(bias)
            buffer = np.empty((min(_CHUNK_ROWS, len(queries)), len(keys)), dtype=np.float32)
            for start in range(part.start, part.stop, _CHUNK_ROWS):
                rows = slice(start, min(start + _CHUNK_ROWS, part.stop))
                slopes = np.matmul(queries[rows], keys.T, out=buffer[: rows.stop - start])
                loss += _to_slopes(slopes, bias, for_bias, starts[start:], *right)
                np.matmul(slopes, keys, out=for_queries[rows])
                if start == part.start:
                    np.matmul(slopes.T, queries[rows], out=for_keys)
                else:
                    for_keys += slopes.T @ queries[rows]
            return loss, for_keys, for_bias

        with serial_blas():
            parts = spread(work, blocks(len(queries), max(-(-len(queries) // THREADS), 32)) or [slice(0, 0)])
        loss, for_keys, for_bias = (reduce(iadd, column) for column in zip(*parts, strict=True))
        context.gradients = [torch.from_numpy(array) for array in (for_queries, for_keys, for_bias)]
        return torch.tensor(loss, dtype=torch.float32)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return *(gradient.mul_(gradients[0]) for gradient in context.gradients), None


@kernel
def _to_slopes(
    logits: np.ndarray,
    bias: np.ndarray,
    for_bias: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
) -> float:
    """Replace the logits by the loss's slope in each, and return the loss."""
    loss = 0.0
    for n in range(len(logits)):
        row = logits[n]
        add_scaled(row, np.float32(1), bias)
        top, total, mass = _largest(row), np.float32(0), np.float32(0)
        for entry in range(starts[n], starts[n + 1]):
            loss += weights[entry] * (top - row[columns[entry]])
            mass += weights[entry]
        for column in range(len(row)):
            row[column] = quick_exp(row[column] - top)
            total += row[column]
        loss += mass * np.log(total)
        scale = mass / total
        for column in range(len(row)):
            row[column] *= scale
        for entry in range(starts[n], starts[n + 1]):
            row[columns[entry]] -= weights[entry]
        add_scaled(for_bias, np.float32(1), row)
    return loss


@inlined
def _largest(row: np.ndarray) -> np.float32:
    """A maximum of floats does not vectorise, so it is taken over integers in the same order."""
    bits, top = row.view(np.int32), np.int32(-(2**31))
    for n in range(len(bits)):
        top = max(top, np.int32(bits[n] ^ ((bits[n] >> 31) & 0x7FFFFFFF)))
    return np.int32(top ^ ((top >> 31) & 0x7FFFFFFF)).view(np.float32)
