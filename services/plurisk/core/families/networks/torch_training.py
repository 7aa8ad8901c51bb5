"""Losses and optimisers for the networks. Importing this module imports torch.

Every step sees all the rows. Cox's risk sets need that, and it leaves nothing to chance but the start.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adam import adam

from plurisk.core.errors import FitError
from plurisk.core.families.networks.torch_networks import Layers
from plurisk.core.families.regression.hazards.risk_sets import RiskSets
from plurisk.core.families.response import Response
from plurisk.core.values import Device, Floats

# From scores (rows, K) to the loss summed over rows.
Loss = Callable[[Tensor], Tensor]

_ADAM: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0,
    "amsgrad": False,
    "maximize": False,
}
_BLOCK_ROWS = 8_192
_PATIENCE = 30
_LEAST_GAIN = 2e-4


@dataclass(frozen=True)
class Place:
    """Where tensors live, and their precision."""

    device: torch.device
    dtype: torch.dtype

    def numbers(self, values: Floats) -> Tensor:
        return torch.tensor(values, dtype=self.dtype, device=self.device)


@contextmanager
def placed(device: Device, *, double: bool) -> Iterator[Place]:
    """torch splits its sums among threads, so only a single one gives the same fit on every worker."""
    if device == "gpu" and not torch.cuda.is_available():
        raise FitError("This worker's torch finds no CUDA device. Set device to cpu.")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    # Decayed weights end up as subnormal numbers, on which a processor is many times slower.
    torch.set_flush_denormal(True)
    try:
        yield Place(
            torch.device("cuda" if device == "gpu" else "cpu"), torch.double if double else torch.float
        )
    except torch.OutOfMemoryError:
        raise FitError(
            "The network doesn't fit in the GPU's memory. Narrow it, or set device to cpu."
        ) from None
    except RuntimeError as error:
        # cuBLAS, cuDNN and the driver fail with a plain RuntimeError or an AcceleratorError.
        if device != "gpu":
            raise
        reason = str(error).strip().partition("\n")[0]
        raise FitError(f"The GPU failed: {reason}. Set device to cpu, or check the GPU's worker.") from None
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


def response_loss(response: Response, quadratic: bool, place: Place) -> Loss:
    y, weights = place.numbers(response.y), place.numbers(response.weights[:, None])

    def loss(scores: Tensor) -> Tensor:
        if response.is_numeric:
            return (weights * (scores - y).square()).sum() / 2
        if response.is_logged:
            root = (response.unit * scores / 2).clamp(-20, 20).exp()
            return (weights * (y / root + root - 2 * y.sqrt())).sum() * 2 / response.unit**2
        if quadratic:
            # Scaled to curve as cross-entropy does at even odds, so that one weight decay suits both.
            gaps = (
                2 * (scores.sigmoid() - y).square() if y.shape[1] == 1 else (scores.softmax(1) - y).square()
            )
            return (weights * gaps).sum()
        if y.shape[1] == 1:
            return functional.binary_cross_entropy_with_logits(scores, y, weights, reduction="sum")
        return -(weights * y * scores.log_softmax(1)).sum()

    return loss


def cox_loss(sets: list[RiskSets], place: Place) -> Loss:
    """Minus the log partial likelihood, -Σ δ_i [h_i - log Σ_{t_j >= t_i} exp h_j], summed over causes."""
    arrays = [
        (own.order, own.events, own.first, own.last, own.fraction, own.weights, own.mass) for own in sets
    ]
    causes = {
        k: [torch.tensor(array, device=place.device) for array in arrays[k]]
        for k, own in enumerate(sets)
        if len(own.events)
    }

    late = {
        k: [torch.tensor(array, device=place.device) for array in (own.absent, own.tie)]
        for k, own in enumerate(sets)
        if own.absent is not None
    }

    def loss(scores: Tensor) -> Tensor:
        parts = []
        for k, (order, events, first, last, fraction, weights, mass) in causes.items():
            own = scores[:, k].double().index_select(0, order)
            own = own - own.detach().max()
            running = functional.pad((ratios := weights * own.exp()).cumsum(0), (1, 0))
            totals = running.index_select(0, first).lerp(running.index_select(0, last + 1), 1 - fraction)
            if k in late:
                absent, tie = late[k]
                gone = ratios.new_zeros(len(events) + 1).index_add(0, absent, ratios).cumsum(0)
                least = (1 - fraction) * ratios.index_select(0, events)
                totals = (totals - gone.index_select(0, tie)).maximum(least)
            parts.append((mass * totals.log() - (weights * own).index_select(0, events)).sum())
        return torch.stack(parts).sum()

    return loss


@dataclass(frozen=True)
class Objective:
    """The mean loss of some rows, plus the weight decay."""

    inputs: Tensor
    loss: Loss
    decay: float = 0.0

    def __call__(self, module: Layers) -> Tensor:
        # A processor is faster on blocks whose hidden units stay in its cache.
        blocks = [self.inputs] if self.inputs.is_cuda else self.inputs.split(_BLOCK_ROWS)
        value = self.loss(torch.cat([module(block) for block in blocks])) / len(self.inputs)
        return value + self.decay * module.penalty() if self.decay else value


def descend(runs: list[tuple[Layers, Objective]], rate: float, epochs: int) -> Iterator[int]:
    """Adam's steps, counted from 1. It treats every weight on its own, so the runs don't interact."""
    parameters: list[Tensor] = [parameter for module, _ in runs for parameter in module.parameters()]
    means, squares = ([torch.zeros_like(one) for one in parameters] for _ in range(2))
    steps = [torch.zeros((), device=one.device) for one in parameters]
    for epoch in range(1, epochs + 1):
        loss = _finite(torch.stack([objective(module) for module, objective in runs]).sum())
        slopes = [slope.contiguous() for slope in torch.autograd.grad(loss, parameters)]
        # The class would import torch's compiler, which takes longer than a small study's networks do.
        with torch.no_grad():
            adam(parameters, slopes, means, squares, [], steps, fused=True, lr=rate, **_ADAM)
        yield epoch


def best_epoch(steps: Iterator[int], held_out: list[tuple[Layers, Objective]]) -> int:
    """Follow the steps until the mean held-out loss has stopped falling, and say when it was least."""
    losses = []
    for _ in steps:
        with torch.no_grad():
            loss = float(torch.stack([objective(module) for module, objective in held_out]).mean())
        losses.append(loss if np.isfinite(loss) else np.inf)
        earlier, lately = min(losses[:-_PATIENCE], default=np.inf), min(losses[-_PATIENCE:])
        if lately > earlier - _LEAST_GAIN:
            break
    return int(np.argmin(losses)) + 1


def converge(module: Layers, objective: Objective) -> None:
    """L-BFGS to the minimum, for a network that is a linear model."""
    optimiser = torch.optim.LBFGS(
        module.parameters(),
        max_iter=500,
        tolerance_grad=1e-8,
        tolerance_change=1e-11,
        history_size=20,
        line_search_fn="strong_wolfe",
    )

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        value = _finite(objective(module))
        value.backward()
        return value.detach()

    optimiser.step(evaluate)


def scores_of(module: Layers, inputs: Floats) -> Floats:
    """From a module that is back on the CPU in double precision."""
    with torch.no_grad():
        return module(torch.tensor(inputs)).numpy()


def _finite(loss: Tensor) -> Tensor:
    if not loss.isfinite():
        raise FitError(
            "The network's loss is no longer finite. Lower learning_rate, raise weight_decay, or look for "
            "extreme values."
        )
    return loss
