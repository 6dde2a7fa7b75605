"""The optimiser behind every network: Muon for hidden matrices, and Adam for the rest."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from cascadekit_plugins.networks.training.torch_graph import mixed_precision

MOMENTUM = 0.95
# Keller Jordan's odd polynomial, which in five rounds takes singular values from (0, 1] to near one.
FIRST_POWER, THIRD_POWER, FIFTH_POWER, ROUNDS = 3.4445, -4.775, 2.0315, 5
ADAM_STEP = 0.2  # the usual root mean square of Adam's steps; matching it lets one rate serve both
ADAM_MOMENTA = 0.9, 0.995
WARM_UP, COOL_DOWN = 0.03, 0.7  # shares of the steps


class Optimiser:
    """Takes steps whose learning rate warms up, holds, and falls linearly to zero.

    Muon steps along the orthogonal matrix nearest to Nesterov's momentum. PyTorch's own always works in bfloat16,
    which is about 15 times slower on a processor that has to emulate it.

    Attributes:
        state: The momenta, for a checkpoint.
    """

    def __init__(
        self,
        tensors: Mapping[str, Tensor],
        hidden: Collection[str],
        rates: Mapping[str, float],
        decay: float,
        steps: int,
    ) -> None:
        self.tensors, self.hidden, self.rates, self.decay, self.steps = tensors, set(hidden), rates, decay, steps
        self.state = {f"{key} first": torch.zeros_like(tensor) for key, tensor in tensors.items()}
        self.state |= {f"{key} second": torch.zeros_like(tensors[key]) for key in tensors if key not in hidden}

    def step(self, gradients: Mapping[str, Tensor], index: int, spread: Callable[..., Iterable[Any]] = map) -> None:
        """Take step number `index`. `spread` is a `map`, perhaps over threads."""
        progress = (index + 0.5) / self.steps
        share = min(progress / WARM_UP, 1, (1 - progress) / COOL_DOWN)

        @torch.no_grad()
        def move(key: str) -> None:
            tensor, gradient, rate = self.tensors[key], gradients[key], share * self.rates[key]
            first = self.state[f"{key} first"]
            if key in self.hidden:
                direction = _orthogonal(gradient.lerp(first.lerp_(gradient, 1 - MOMENTUM), MOMENTUM).flatten(1))
                tensor.mul_(1 - rate * self.decay)
                tensor.sub_(direction.reshape(tensor.shape), alpha=rate * ADAM_STEP * max(direction.shape) ** 0.5)
            else:
                first.lerp_(gradient, 1 - ADAM_MOMENTA[0])
                second = self.state[f"{key} second"].lerp_(gradient.square(), 1 - ADAM_MOMENTA[1])
                filled = [1 - momentum ** (index + 1) for momentum in ADAM_MOMENTA]
                tensor.addcdiv_(first, (second / filled[1]).sqrt_().add_(1e-8), value=-rate / filled[0])

        list(spread(move, [key for key in gradients if key in self.hidden]))
        list(map(move, [key for key in gradients if key not in self.hidden]))


def _orthogonal(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:  # the products are smaller for a wide one
        return _orthogonal(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    with mixed_precision(matrix.device):
        for _ in range(ROUNDS):
            square = matrix @ matrix.T
            powers = square.addmm(square, square, beta=THIRD_POWER, alpha=FIFTH_POWER)
            matrix = matrix.addmm(powers, matrix, beta=FIRST_POWER)
    return matrix
