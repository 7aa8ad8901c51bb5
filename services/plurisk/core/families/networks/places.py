"""Where networks train: in numpy on a processor, or in torch on a GPU.

The networks' code keeps to calls that mean the same in both. So a process without a GPU never imports torch.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plurisk.core.errors import FitError
from plurisk.core.values import Device, Floats

# A numpy array or a torch tensor.
Array = Any


@dataclass(frozen=True)
class Place:
    """A processor, which is fastest on what stays in its cache.

    A batch holds about `batch_cells` numbers, and its layers take `block_cells` hidden units at a time. Sizes
    are padded by up to one part in `grain`. Held-out losses are fetched once in `stride` epochs.
    """

    xp: Any = np
    device: str = "cpu"
    precision: str = "float32"
    batch_cells: int = 2**18
    block_cells: int = 2**16
    grain: int = 32
    stride: int = 1

    def padded(self, size: int) -> int:
        """It depends on no other fit, so a fit's sums round alike whichever others share its batch."""
        step = max(8, 2 ** size.bit_length() // (2 * self.grain))
        return max(1, -(-size // step)) * step

    def put(self, values: ArrayLike) -> Array:
        return self.xp.asarray(values, device=self.device)

    def numbers(self, values: ArrayLike) -> Array:
        return self.put(np.asarray(values, self.precision))

    def cast(self, values: Array, dtype: str) -> Array:
        return self.xp.asarray(values, dtype=getattr(self.xp, dtype), device=self.device)

    def fetch(self, values: Array) -> Floats:
        """The only call that waits for a GPU's results."""
        return np.array(values, dtype=np.float64)

    def gather(self, values: Array, positions: Array) -> Array:
        """Along the last axis, as `scatter` is."""
        return values.take(_flattened(positions, values.shape[-1]))

    def scatter(self, values: Array, positions: Array, size: int) -> Array:
        """The sum of the values at each position."""
        cells = values.size // values.shape[-1] * size
        sums = np.bincount(_flattened(positions, size).ravel(), values.ravel(), cells)
        return sums.astype(values.dtype, copy=False).reshape(*values.shape[:-1], size)


@dataclass(frozen=True)
class TorchPlace(Place):
    """A GPU, which is fastest on few calls, each as large as its memory allows."""

    batch_cells: int = 2**27
    block_cells: int = 2**31
    grain: int = 4
    stride: int = 20

    def fetch(self, values: Array) -> Floats:
        return super().fetch(values.cpu().numpy())

    def gather(self, values: Array, positions: Array) -> Array:
        return values.gather(-1, positions)

    def scatter(self, values: Array, positions: Array, size: int) -> Array:
        return values.new_zeros((*values.shape[:-1], size)).scatter_add_(-1, positions, values)


@contextmanager
def placed(device: Device) -> Iterator[Place]:
    if device == "cpu":
        yield Place()
        return
    import torch

    if not torch.cuda.is_available():
        raise FitError("This worker's torch finds no CUDA device. Set device to cpu.")
    try:
        try:
            yield TorchPlace(torch, "cuda")
        finally:
            # XGBoost's steps share this process, and can't use memory that torch keeps in reserve.
            torch.cuda.empty_cache()
    except torch.OutOfMemoryError:
        raise FitError(
            "The network doesn't fit in the GPU's memory. Narrow it, or set device to cpu."
        ) from None
    except RuntimeError as error:
        # cuBLAS and the driver fail with a plain RuntimeError or an AcceleratorError.
        reason = str(error).strip().partition("\n")[0]
        raise FitError(f"The GPU failed: {reason}. Set device to cpu, or check the GPU's worker.") from None


def stacked(arrays: Sequence[Array], least: Sequence[int] = (), dtype: str | None = None) -> Array:
    """Along a new first axis, padded with zeros to the largest, and in the last axes at least to `least`."""
    shape = np.max(
        [*(one.shape for one in arrays), [*arrays[0].shape[: arrays[0].ndim - len(least)], *least]], 0
    )
    together = np.zeros((len(arrays), *shape), dtype or arrays[0].dtype)
    for into, one in zip(together, arrays, strict=True):
        into[tuple(map(slice, one.shape))] = one
    return together


def _flattened(positions: Array, size: int) -> Array:
    lines = positions.size // positions.shape[-1]
    return positions + np.arange(0, lines * size, size).reshape(*positions.shape[:-1], 1)
