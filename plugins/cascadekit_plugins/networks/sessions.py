"""Starts ONNX Runtime."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np

from cascadekit import ConfigError, InputError, Limits

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

Device = Annotated[str, Limits(pattern=r"^(cpu|cuda(:\d+)?)$")]

# The mean and deviation of 8-bit RGB that networks pretrained on ImageNet expect.
IMAGENET = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255


def start_session(model: bytes | Path, device: str) -> InferenceSession:
    """Return a session that starts no threads, and so is safe to share and to fork.

    Only a model that is given as a path can have external data, which then lies beside it.
    """
    import onnxruntime

    provider: tuple[str, dict[str, str]] = "CPUExecutionProvider", {}
    if device != "cpu":
        provider = "CUDAExecutionProvider", {"device_id": device.partition(":")[2] or "0"}
    if provider[0] not in onnxruntime.get_available_providers():
        raise ConfigError(f"the device {device!r} needs the package onnxruntime-gpu in place of onnxruntime")
    if device != "cpu":
        onnxruntime.preload_dlls()  # CUDA and cuDNN from pip are on no search path
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # errors come as exceptions
    try:
        session = onnxruntime.InferenceSession(model, options, [provider])
    except Exception as error:  # its error types share no other base
        name = model if isinstance(model, Path) else "the network"
        raise InputError(f"ONNX Runtime cannot run {name}: {' '.join(str(error).split())}") from error
    if provider[0] not in session.get_providers():
        raise ConfigError(f"ONNX Runtime could not start the device {device!r}: check CUDA and cuDNN")
    return session
