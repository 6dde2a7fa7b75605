"""The networks' operations in PyTorch, which only training needs."""

from collections.abc import Iterator
from contextlib import contextmanager

import joblib
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cascadekit import Floats


class TorchLayers(nn.Module):
    """Creates each named layer on first use, and exports the weights for `layers.Layers`."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.generator = torch.Generator().manual_seed(seed)
        # Matrices throughout, convolutions too, because the optimiser orthogonalises them.
        self.weights = nn.ParameterDict()
        self.biases = nn.ParameterDict()
        self.norms = nn.ModuleDict()

    def conv(self, name: str, x: Tensor, channels: int, kernel: int = 3, stride: int = 1) -> Tensor:
        weight = self._weight(name, channels, kernel * kernel * x.shape[1])
        if name not in self.norms:
            self.norms[name] = nn.BatchNorm2d(channels)
        weight = weight.view(channels, kernel, kernel, -1).permute(0, 3, 1, 2)
        return functional.relu_(self.norms[name](functional.conv2d(x, weight, None, stride, kernel // 2)))

    def project(self, name: str, x: Tensor, channels: int) -> Tensor:
        return self.dense(name, x.permute(0, 2, 3, 1), channels, rectify=False)

    def dense(self, name: str, rows: Tensor, width: int, rectify: bool = True) -> Tensor:
        weight = self._weight(name, width, rows.shape[-1], gain=1 if rectify else 0.05)
        if name not in self.biases:
            self.biases[name] = nn.Parameter(torch.zeros(width))
        out = functional.linear(rows, weight, self.biases[name])
        return functional.relu(out) if rectify else out

    def add(self, x: Tensor, other: Tensor) -> Tensor:
        return x + other

    def enlarge(self, x: Tensor) -> Tensor:
        enlarged: Tensor = functional.interpolate(x, scale_factor=2.0)
        return enlarged

    def _weight(self, name: str, outputs: int, inputs: int, gain: float = 1) -> Tensor:
        if name not in self.weights:
            values = torch.randn(outputs, inputs, generator=self.generator) * gain / inputs**0.5
            self.weights[name] = nn.Parameter(values)
        weight: Tensor = self.weights[name]
        return weight

    def export(self) -> dict[str, Floats]:
        """Return one (inputs + 1, outputs) matrix a layer: the last row is the bias, normalisation is folded in."""
        matrices = {}
        with torch.no_grad():
            for name, weight in self.weights.items():
                if name in self.norms:
                    norm = self.norms[name].state_dict()
                    gain = norm["weight"] / torch.sqrt(norm["running_var"] + 1e-5)
                    matrix, bias = weight.T * gain, norm["bias"] - norm["running_mean"] * gain
                else:
                    matrix, bias = weight.T, self.biases[name]
                matrices[name] = np.ascontiguousarray(torch.vstack([matrix, bias]).numpy())
        return matrices


def placing_errors(predicted: Tensor, shifts: Tensor) -> Tensor:
    """Return each box's loss for four predicted shifts followed by the logarithms of their expected errors."""
    error, spread = (predicted[..., :4] - shifts).abs(), predicted[..., 4:]
    # The Laplace likelihood also spends the network on the sides that can be placed exactly.
    return (error + 0.3 * ((error + 0.02) * torch.exp(-spread) + spread)).mean(dim=-1)


def mixed_precision() -> torch.autocast:
    """Compute in bfloat16 where the processor does so natively; elsewhere it is slower than float32."""
    return torch.autocast("cpu", torch.bfloat16, enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16")))


@contextmanager
def torch_threads(jobs: int) -> Iterator[None]:
    """Use `jobs` threads, or one a core for -1, and then restore the caller's setting."""
    before = torch.get_num_threads()
    torch.set_num_threads(jobs if jobs > 0 else joblib.cpu_count())
    try:
        yield
    finally:
        torch.set_num_threads(before)
