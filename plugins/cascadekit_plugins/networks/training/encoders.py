"""Turns a pretrained network from timm into a graph, by noting the layers that an image passes."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from cascadekit import ConfigError, InputError
from cascadekit.errors import one_line
from cascadekit_plugins.networks.graph import EPSILON, NORM, Activation, Graph, Node, Operator, Shape
from cascadekit_plugins.networks.lowering import IMAGE
from cascadekit_plugins.networks.requirements import needs_torch

PREFIX = "encoder"
STRIDES = (4, 8, 16, 32)
ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "relu6": "relu6",
    "hardtanh": "relu6",
    "hardswish": "hardswish",
    "silu": "silu",
    "hardsigmoid": "hardsigmoid",
    "sigmoid": "sigmoid",
}
BINARY: dict[str, Operator] = {"add": "add", "iadd": "add", "mul": "multiply"}


def pretrained_encoder(name: str, pixels: tuple[int, float]) -> Graph:
    """Download a network by its name in timm, and return it as a graph for pixels with this mean and deviation."""
    with needs_torch():
        import timm
    if not timm.is_model(name):
        raise ConfigError(f"timm has no model {name!r}")
    logging.getLogger("timm.models._builder").setLevel(logging.ERROR)  # it warns that the classifier goes unused
    try:
        model = timm.create_model(name, pretrained=True, features_only=True)
    except Exception as error:  # the hub's client lets the errors of its HTTP library through
        raise InputError(
            f"cannot get the encoder {name} ({one_line(error)}). Connect once, fine-tune a model with --from, or train"
            " without a pretrained encoder: cascade.analyses.network.encoder=null"
        ) from error
    return encoder_graph(model, pixels)


def encoder_graph(model: Any, pixels: tuple[int, float]) -> Graph:
    """Return the graph of a timm model that was made with `features_only`, up to its maps at the `STRIDES`."""
    image, model = torch.zeros(1, 3, 64, 64), model.eval()
    with torch.no_grad(), _Recorder(image) as recorder:
        features = model(image)
    graph: Graph = recorder.graph
    by_stride = {graph.shapes()[name].stride: name for name in map(recorder.name_of, features)}
    if not set(STRIDES) <= by_stride.keys():
        raise ConfigError(f"an encoder needs maps at the strides {STRIDES}, not {tuple(by_stride)}")
    graph.outputs = [by_stride[stride] for stride in STRIDES]
    last, shapes = graph.nodes[-1], graph.shapes()
    if last.operator == "conv" and shapes[last.name].channels > 3 * shapes[last.inputs[0]].channels:
        graph.outputs[-1] = last.inputs[0]  # that expansion serves the classifier
    mean, deviation = (255 * np.array(model.pretrained_cfg[key]) for key in ("mean", "std"))
    _renormalise(graph, mean, deviation, pixels)
    return graph.pruned()


def _renormalise(graph: Graph, mean: np.ndarray, deviation: np.ndarray, pixels: tuple[int, float]) -> None:
    """Fold the difference between the model's normalisation and ours into its first layer."""
    first, arrays = graph.nodes[0].name, graph.arrays
    offset = (arrays[f"{first}.weight"] * ((pixels[0] - mean) / deviation)).sum(axis=(1, 2, 3)).astype(np.float32)
    arrays[f"{first}.weight"] *= (pixels[1] / deviation).astype(np.float32)
    if f"{first}.bias" in arrays:
        arrays[f"{first}.bias"] += offset
    else:
        arrays[f"{first}.mean"] -= offset


class _Recorder(TorchFunctionMode):
    def __init__(self, image: Tensor) -> None:
        super().__init__()
        self.graph = Graph({IMAGE: Shape(3, 1)})
        self.names = {id(image): (IMAGE, image)}  # holding each tensor keeps its id its own

    def name_of(self, tensor: Tensor) -> str:
        return self.names[id(tensor)][0]

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        out = func(*args, **(kwargs or {}))
        if isinstance(out, Tensor) and any(id(argument) in self.names for argument in args):
            self.names[id(out)] = self._note(func.__name__.strip("_"), args, kwargs or {}, out), out
        return out

    def _note(self, function: str, args: Sequence[Any], kwargs: dict[str, Any], out: Tensor) -> str:
        inputs = tuple(self.name_of(argument) for argument in args if id(argument) in self.names)
        nodes, name = self.graph.nodes, f"{PREFIX}{len(self.graph.nodes)}"
        ends_last = bool(nodes) and inputs == (nodes[-1].name,) and nodes[-1].activation == "none"
        stride = args[0].shape[-1] // out.shape[-1]
        if function in ("contiguous", "dropout"):
            return inputs[0]
        if function == "conv2d" and _is_centred(args[1].shape[2:], args[4], args[5]):
            bias = torch.zeros(len(args[1])) if args[2] is None else args[2]
            self._keep(name, weight=args[1].permute(0, 2, 3, 1), bias=bias)
            nodes.append(Node(name, "conv", inputs, stride=stride, groups=args[6]))
        elif function == "batch_norm" and ends_last and nodes[-1].operator == "conv":
            given = dict(zip(("mean", "variance", "weight", "bias"), args[1:], strict=False)) | kwargs
            mean = given["mean"] - torch.from_numpy(self.graph.arrays.pop(f"{inputs[0]}.bias"))
            parts = given["weight"], given["bias"], mean, given["variance"] + (kwargs["eps"] - EPSILON)
            self._keep(inputs[0], **dict(zip(NORM, parts, strict=True)))
        elif function in ACTIVATIONS and ends_last:
            nodes[-1] = msgspec.structs.replace(nodes[-1], activation=ACTIVATIONS[function])
        elif function in ACTIVATIONS:
            nodes.append(Node(name, "copy", inputs, ACTIVATIONS[function]))
        elif function in BINARY and len(inputs) == 2:
            nodes.append(Node(name, BINARY[function], inputs))
        elif function == "max_pool2d" and _is_centred([args[1]], [kwargs.get("padding", 0)], [1]):
            nodes.append(Node(name, "maxpool", inputs, stride=stride, window=args[1]))
        elif function in ("mean", "adaptive_avg_pool2d") and out.shape[2:] == (1, 1):
            nodes.append(Node(name, "mean", inputs))
        else:
            raise ConfigError(
                f"this encoder uses {function}, which a network's graph cannot hold. ResNets, RegNets, MobileNets"
                " and EfficientNets without TensorFlow's padding fit."
            )
        return nodes[-1].name

    def _keep(self, name: str, **parts: Tensor) -> None:
        self.graph.arrays |= {f"{name}.{part}": tensor.detach().numpy().copy() for part, tensor in parts.items()}


def _is_centred(kernel: Sequence[int], padding: Sequence[int], dilation: Sequence[int]) -> bool:
    return [side - 1 for side in kernel] == [2 * side for side in padding] and set(dilation) == {1}
