"""Carry PyTorch onto machines with no internet. The public Python API is :mod:`bundler.api`."""

__version__ = "0.1.0"
