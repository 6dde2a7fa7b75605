"""Small neural networks: kernels that run them, and PyTorch code that only training imports."""
