"""Compares the catalog with the PyTorch index and PyPI."""
