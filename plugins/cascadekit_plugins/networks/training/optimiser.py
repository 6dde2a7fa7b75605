"""The optimiser behind every network: Muon for hidden matrices, and Adam for the rest."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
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
        groups = defaultdict(list)  # a GPU takes as long for a stack of small matrices as for one
        for key in hidden:
            groups[tensors[key].shape, rates[key]].append(key)
        self.alike = list(groups.values())

    def step(self, gradients: Mapping[str, Tensor], index: int, spread: Callable[..., Iterable[Any]] = map) -> None:
        """Take step number `index`. `spread` is a `map`, perhaps over threads."""
        progress = (index + 0.5) / self.steps
        share = min(progress / WARM_UP, 1, (1 - progress) / COOL_DOWN)

        @torch.no_grad()
        def move(keys: Sequence[str]) -> None:
            tensors, own, first = self._lists(keys, gradients, "first")
            torch._foreach_lerp_(first, own, 1 - MOMENTUM)
            directions = _orthogonal(torch.stack(torch._foreach_lerp(own, first, MOMENTUM)).flatten(2))
            rate = share * self.rates[keys[0]]
            torch._foreach_mul_(tensors, 1 - rate * self.decay)
            steps = directions.float().reshape(-1, *tensors[0].shape).unbind()
            torch._foreach_sub_(tensors, steps, alpha=rate * ADAM_STEP * max(directions.shape[1:]) ** 0.5)

        list(spread(move, self.alike))
        if keys := [key for key in gradients if key not in self.hidden]:
            self._adam(keys, gradients, index, share)

    @torch.no_grad()
    def _adam(self, keys: Sequence[str], gradients: Mapping[str, Tensor], index: int, share: float) -> None:
        tensors, own, first, second = self._lists(keys, gradients, "first", "second")
        torch._foreach_lerp_(first, own, 1 - ADAM_MOMENTA[0])
        torch._foreach_lerp_(second, torch._foreach_mul(own, own), 1 - ADAM_MOMENTA[1])
        filled = [1 - momentum ** (index + 1) for momentum in ADAM_MOMENTA]
        spreads = torch._foreach_sqrt(torch._foreach_div(second, filled[1]))
        torch._foreach_add_(spreads, 1e-8)
        torch._foreach_addcdiv_(tensors, first, spreads, [-share * self.rates[key] / filled[0] for key in keys])

    def _lists(self, keys: Sequence[str], gradients: Mapping[str, Tensor], *momenta: str) -> list[list[Tensor]]:
        own = [[self.tensors[key] for key in keys], [gradients[key].contiguous() for key in keys]]
        return own + [[self.state[f"{key} {name}"] for key in keys] for name in momenta]


def _orthogonal(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:  # the products are smaller for wide ones
        return _orthogonal(matrices.mT).mT
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    with mixed_precision(matrices.device):
        for _ in range(ROUNDS):
            squares = matrices @ matrices.mT
            powers = squares.baddbmm(squares, squares, beta=THIRD_POWER, alpha=FIFTH_POWER)
            matrices = matrices.baddbmm(powers, matrices, beta=FIRST_POWER)
    return matrices
