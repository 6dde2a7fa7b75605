"""Neural networks as plain graphs, which ONNX Runtime runs and `training` trains."""
