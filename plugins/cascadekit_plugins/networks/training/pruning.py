"""Removes the channels that a trained network needs least, and refits the layers that read them by least squares.

This is the optimal brain surgeon, with each layer's curvature as a Kronecker product: the covariance of what it
reads, and that of the loss's gradient at its output.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import msgspec
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cascadekit_plugins.networks.graph import Graph, Node

BLOCK = 16  # ONNX Runtime's int8 kernels compute so many channels at a time
DEPTHWISE_COST, OUTPUT_COST = 5, 40  # the time of such a product, and of rounding an output, in ordinary products
DAMPING = 1e-4


@dataclass
class Curvature:
    """Sums over what a layer read, followed by a one, and over the gradients at its output before the activation."""

    inputs: Tensor | float = 0.0
    gradients: Tensor | float = 0.0


class Surgeon:
    """Watches a graph in training, and then gives a narrower one."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.shapes, self.groups = graph, graph.shapes(), _groups(graph)
        self.readers = [node for node in graph.nodes if _mixes(node) and node.inputs[0] in self.groups]
        self.sums: dict[str, Curvature] = defaultdict(Curvature)

    def watch(self, values: Mapping[str, Tensor], loss: Tensor) -> None:
        """Take note of a batch's values and loss."""
        outputs = [values[node.name] for node in self.readers]
        slopes = torch.autograd.grad(loss, outputs, retain_graph=True)
        for node, y, slope in zip(self.readers, outputs, slopes, strict=True):
            x = values[node.inputs[0]].detach().float()
            slope = (slope * (y > 0) if node.activation == "relu" else slope).float()
            if node.operator == "conv":
                kernel = self.graph.arrays[f"{node.name}.weight"].shape[1:3]
                x = functional.unfold(x, kernel, padding=(kernel[0] // 2, kernel[1] // 2), stride=node.stride).mT
                slope = slope.movedim(1, -1)
            x, slope = x.flatten(0, -2), slope.flatten(0, -2)
            # Where the loss does not care, as in most of the background, errors cost little.
            care = slope.norm(dim=1)
            x = functional.pad(x, (0, 1), value=1) * (care + care.mean() + 1e-20).sqrt()[:, None]
            self.sums[node.name].inputs += (x.T @ x).double().cpu()
            self.sums[node.name].gradients += (slope.T @ slope).double().cpu()

    def pruned(self, share: float) -> Graph:
        """Return the graph with about `share` of its work removed."""
        rankings = {name: self._ranked(name) for name in sorted(set(self.groups.values()))}
        widths = {name: self.shapes[name].channels for name in rankings}
        goal = (1 - share) * self._work(widths)
        while (work := self._work(widths)) > goal and max(widths.values()) > BLOCK:
            offers = []  # each group's next block, by the loss for the work that it saves
            for name, width in widths.items():
                if fewer := (width - 1) // BLOCK * BLOCK:
                    saved = work - self._work(widths | {name: fewer})
                    offers.append((rankings[name][1][fewer:width].sum() / saved, name, fewer))
            _, name, fewer = min(offers)
            widths[name] = fewer
        return self._narrowed({name: np.sort(rankings[name][0][:width]) for name, width in widths.items()})

    def _work(self, widths: Mapping[str, int]) -> float:
        def width(name: str) -> int:
            return widths[self.groups[name]] if name in self.groups else self.shapes[name].channels

        work = 0.0
        for node in self.graph.nodes:
            if node.operator in ("conv", "dense"):
                taps = np.prod(self.graph.arrays[f"{node.name}.weight"].shape[1:-1])
                products = taps * (width(node.inputs[0]) if _mixes(node) else DEPTHWISE_COST)
                work += width(node.name) * (products + OUTPUT_COST) / (self.shapes[node.name].stride or 64) ** 2
        return work

    def _covariance(self, name: str) -> np.ndarray:
        sums = np.asarray(self.sums[name].inputs)
        means = sums / sums[-1, -1]
        return np.asarray(means + DAMPING * means.diagonal().mean() * np.eye(len(means)))

    def _ranked(self, group: str) -> tuple[np.ndarray, np.ndarray]:
        """Return a group's channels, the most needed first, and the loss from removing each after those behind it."""
        count, layers = self.shapes[group].channels, []
        for node in self.readers:
            if self.groups[node.inputs[0]] == group:
                weight = _matrix(self.graph.folded(node.name)[0]).astype(np.float64)
                values, vectors = np.linalg.eigh(np.asarray(self.sums[node.name].gradients))
                weight = (vectors * np.sqrt(values.clip(0))).T @ weight
                layers.append((weight, np.linalg.inv(self._covariance(node.name))[:-1, :-1].copy()))
        left, order, losses = np.arange(count), [], []
        while len(left):
            costs = np.zeros(len(left))
            for weight, inverse in layers:
                taps = np.arange(len(inverse)).reshape(count, -1)[left]
                own = weight.T[taps]
                costs += (own * np.linalg.solve(inverse[taps[:, :, None], taps[:, None]], own)).sum(axis=(1, 2))
            order.append(left[costs.argmin()])
            losses.append(costs.min())
            left = left[left != order[-1]]
            for weight, inverse in layers:
                taps = np.arange(len(inverse)).reshape(count, -1)[order[-1]]
                step = np.linalg.solve(inverse[np.ix_(taps, taps)], inverse[taps])
                weight -= weight[:, taps] @ step
                inverse -= inverse[:, taps] @ step
        return np.array(order[::-1]), np.array(losses[::-1])

    def _narrowed(self, kept: Mapping[str, np.ndarray]) -> Graph:
        arrays = {key: array.astype(np.float32) for key, array in self.graph.arrays.items()}
        for node in self.readers:
            weight, channels = arrays[f"{node.name}.weight"], kept[self.groups[node.inputs[0]]]
            if len(channels) == weight.shape[-1]:
                continue
            covariance = self._covariance(node.name)
            columns = [*np.arange(len(covariance) - 1).reshape(weight.shape[-1], -1)[channels].flat, -1]
            wanted = covariance[columns, :-1] @ _matrix(weight).T
            refitted = np.linalg.solve(covariance[np.ix_(columns, columns)], wanted)
            narrow = refitted[:-1].T.reshape(len(weight), len(channels), *weight.shape[1:-1])
            arrays[f"{node.name}.weight"] = np.ascontiguousarray(np.moveaxis(narrow, 1, -1), np.float32)
            if f"{node.name}.bias" in arrays:
                arrays[f"{node.name}.bias"] += refitted[-1]
            else:
                arrays[f"{node.name}.mean"] -= refitted[-1]
        for key, array in arrays.items():
            name, _, part = key.rpartition(".")
            if part != "range" and name in self.groups:
                arrays[key] = array[kept[self.groups[name]]]
        nodes = [
            msgspec.structs.replace(node, groups=len(arrays[f"{node.name}.weight"]))
            if node.groups > 1 and node.name in self.groups
            else node
            for node in self.graph.nodes
        ]
        return replace(self.graph, nodes=nodes, arrays=arrays)


def _mixes(node: Node) -> bool:
    return node.operator in ("conv", "dense") and node.groups == 1


def _matrix(weight: np.ndarray) -> np.ndarray:
    """Return a weight with a row for each output, and its columns channel by channel, as `unfold` orders them."""
    return np.moveaxis(weight, -1, 1).reshape(len(weight), -1)


def _groups(graph: Graph) -> dict[str, str]:
    """Name the group that shares its channels, as through a sum, for each value that may lose some."""
    shapes, fixed = graph.shapes(), {*graph.inputs, *graph.outputs}
    groups = {name: name for name in shapes}
    for node in graph.nodes:
        if not _mixes(node):
            joined = {groups[name] for name in (node.name, *node.inputs)}
            groups = {name: min(joined) if group in joined else group for name, group in groups.items()}
            if node.groups > 1 and {shapes[node.name].channels, shapes[node.inputs[0]].channels} != {node.groups}:
                fixed.add(node.name)
    fixed = {groups[name] for name in fixed}
    return {name: group for name, group in groups.items() if group not in fixed}
