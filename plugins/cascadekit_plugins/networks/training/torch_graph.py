"""Runs a graph in PyTorch, so that it can be trained."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cascadekit_plugins.networks.graph import EPSILON, Graph, Node

Statistics = dict[str, Tensor]

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "none": lambda x: x,
    "relu": functional.relu_,
    "relu6": functional.relu6,
    "hardswish": functional.hardswish,
    "silu": functional.silu,
    "hardsigmoid": functional.hardsigmoid,
    "sigmoid": torch.sigmoid,
}
MOMENTUM = 0.02  # of the running statistics


class TorchGraph:
    """Holds a graph's arrays as tensors. `run` changes nothing, so several threads may call it.

    Attributes:
        tensors: All arrays by name, and `trained` those that take gradients.
    """

    def __init__(self, graph: Graph, device: str = "cpu", frozen: Collection[str] = ()) -> None:
        self.graph, self.frozen = graph, set(frozen)
        kept = {key: array for key, array in graph.arrays.items() if not key.endswith(".range")}
        self.tensors = {key: torch.tensor(array, dtype=torch.float32, device=device) for key, array in kept.items()}
        self.trained = {
            key: tensor.requires_grad_()
            for key, tensor in self.tensors.items()
            if not key.endswith((".mean", ".variance")) and key.rpartition(".")[0] not in self.frozen
        }

    def run(self, inputs: Mapping[str, Tensor], statistics: Statistics | None = None) -> dict[str, Tensor]:
        """Return every layer's output. With `statistics`, normalise by the batch's own, and note those in it."""
        values = dict(inputs)
        for node in self.graph.nodes:
            x = self._layer(node, [values[name] for name in node.inputs], statistics)
            values[node.name] = ACTIVATIONS[node.activation](x)
        return values

    def outputs(self, inputs: Mapping[str, Tensor], statistics: Statistics | None = None) -> list[Tensor]:
        """Return the graph's outputs. Maps are (N, C, H, W) here."""
        values = self.run(inputs, statistics)
        return [values[name] for name in self.graph.outputs]

    def absorb(self, statistics: Statistics) -> None:
        """Move the running statistics toward a batch's."""
        if statistics:
            torch._foreach_lerp_([self.tensors[key] for key in statistics], list(statistics.values()), MOMENTUM)

    def exported(self, dtype: type = np.float32) -> Graph:
        """Return the graph with the present arrays, its weights as `dtype`."""
        arrays = {key: tensor.detach().cpu().numpy().copy() for key, tensor in self.tensors.items()}
        return replace(self.graph, arrays={k: a.astype(dtype) if a.ndim > 1 else a for k, a in arrays.items()})

    def _layer(self, node: Node, inputs: list[Tensor], statistics: Statistics | None) -> Tensor:
        x = inputs[0]
        match node.operator:
            case "conv" | "dense":
                return self._weighted(node, x, statistics)
            case "add":
                return x + inputs[1]
            case "multiply":
                return x * inputs[1]
            case "upsample":
                return torch.as_tensor(functional.interpolate(x, scale_factor=2.0))
            case "maxpool":
                return torch.as_tensor(functional.max_pool2d(x, node.window, node.stride, node.window // 2))
            case "mean":
                return x.mean((2, 3), keepdim=True)
        return x.clone()

    def _weighted(self, node: Node, x: Tensor, statistics: Statistics | None) -> Tensor:
        def own(part: str) -> Tensor:
            return self.tensors[f"{node.name}.{part}"]

        if f"{node.name}.bias" in self.tensors:
            return _product(node, x, own("weight"), own("bias"))
        if statistics is None or node.name in self.frozen:
            gain = own("scale") * torch.rsqrt(own("variance") + EPSILON)
            return _product(node, x, own("weight") * gain[:, None, None, None], own("shift") - own("mean") * gain)
        mean = statistics[f"{node.name}.mean"] = torch.zeros_like(own("mean"))
        variance = statistics[f"{node.name}.variance"] = torch.zeros_like(mean)
        x = _product(node, x, own("weight"), None)
        return functional.batch_norm(x, mean, variance, own("scale"), own("shift"), True, 1.0, EPSILON)


def _product(node: Node, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if node.operator == "dense":
        return functional.linear(x, weight, bias)
    if weight.shape[1:3] == (1, 1) and node.stride == node.groups == 1:  # one matmul is quicker than a convolution
        return functional.linear(x.permute(0, 2, 3, 1), weight.flatten(1), bias).permute(0, 3, 1, 2)
    padding = [side // 2 for side in weight.shape[1:3]]
    rest = weight.permute(0, 3, 1, 2), bias, node.stride, padding, 1, node.groups
    if node.groups == 1 or x.is_cuda:
        return functional.conv2d(x, *rest)
    with torch.autocast("cpu", enabled=False):  # in bfloat16, a depthwise layer's gradients take many times as long
        return functional.conv2d(x.float(), *rest).to(x.dtype)


def mixed_precision(device: torch.device) -> torch.autocast:
    """Compute in bfloat16 where the hardware does so natively; elsewhere it is slower than float32."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, enabled=torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.autocast("cpu", torch.bfloat16, enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16")))


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Use so many threads in each operation, and then restore the caller's setting."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
