"""PyTorch's C++ libraries."""
