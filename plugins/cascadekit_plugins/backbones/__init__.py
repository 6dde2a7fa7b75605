"""Pretrained backbones, run by ONNX Runtime. Only the `deep` extra imports these modules."""
