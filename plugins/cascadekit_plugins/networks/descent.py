"""The optimiser behind every network: Muon for hidden matrices, and AdamW for the rest."""

from collections.abc import Iterable

import torch
from torch import Tensor

from cascadekit_plugins.networks.torch_layers import TorchLayers, mixed_precision

MOMENTUM = 0.95
# Keller Jordan's odd polynomial, which in five rounds takes singular values from (0, 1] to near one.
FIRST_POWER, THIRD_POWER, FIFTH_POWER, ROUNDS = 3.4445, -4.775, 2.0315, 5
ADAM_STEP = 0.2  # the usual root mean square of AdamW's steps; matching it lets one rate serve both


class Descent:
    """Takes steps whose rate warms up, holds, and falls linearly to zero."""

    def __init__(self, layers: TorchLayers, outputs: Iterable[str], rate: float, decay: float, steps: int) -> None:
        last = set(outputs)
        hidden = [weight for name, weight in layers.weights.items() if name not in last]
        others = [parameter for parameter in layers.parameters() if all(parameter is not w for w in hidden)]
        self.optimisers = [Muon(hidden, rate, decay), torch.optim.AdamW(others, lr=rate, weight_decay=0, fused=True)]
        self.rate, self.steps = rate, steps

    def step(self, loss: Tensor, index: int) -> None:
        """Take step number `index` down the gradient of `loss`."""
        progress = (index + 0.5) / self.steps
        torch.autograd.backward(loss)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = self.rate * min(progress / 0.03, 1, (1 - progress) / 0.7)
            optimiser.step()
            optimiser.zero_grad()


class Muon(torch.optim.Optimizer):
    """Steps along the orthogonal matrix nearest to Nesterov's momentum.

    PyTorch's own always works in bfloat16, which is about 15 times slower on a processor that has to emulate it.
    """

    def __init__(self, matrices: Iterable[Tensor], rate: float, decay: float) -> None:
        super().__init__(matrices, {"lr": rate, "decay": decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix in group["params"]:
            if matrix.grad is not None:
                momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
                direction = _orthogonal(matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM))
                matrix.mul_(1 - group["lr"] * group["decay"])
                matrix.sub_(direction, alpha=group["lr"] * ADAM_STEP * max(matrix.shape) ** 0.5)


def _orthogonal(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:  # the products are smaller for a wide one
        return _orthogonal(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    with mixed_precision():
        for _ in range(ROUNDS):
            square = matrix @ matrix.T
            powers = square.addmm(square, square, beta=THIRD_POWER, alpha=FIFTH_POWER)
            matrix = matrix.addmm(powers, matrix, beta=FIRST_POWER)
    return matrix
