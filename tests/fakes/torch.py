"""The source of a torch that passes the check. The variable FAULT makes it fail in one way or another."""

# Enough of torch for the check. Like a build with no kernels for the GPU, it calls CUDA available and then fails.
TORCH = """
import os
from types import SimpleNamespace as Space
__version__ = "0"
class Tensor:
    def __init__(self, rows, device="cpu"):
        if device == "cuda":
            raise RuntimeError("no kernel image is available for execution on the device")
        self.rows = rows
    def __matmul__(self, other):
        return Tensor([[sum(a * b for a, b in zip(row, column)) for column in zip(*other.rows)] for row in self.rows])
    def __add__(self, number):
        return Tensor([[value + number for value in row] for row in self.rows])
    def tolist(self):
        return self.rows
    def numpy(self):
        if os.environ.get("FAULT") == "numpy":
            raise RuntimeError("Numpy is not available")
        return self
def conv2d(image, kernel):
    if os.environ.get("FAULT") == "crash":
        os.abort()
    return Space(mean=lambda: Space(item=lambda: kernel[1] * kernel[2] * kernel[3]))
tensor, ones = Tensor, lambda *shape, device: shape
nn, backends = Space(functional=Space(conv2d=conv2d)), Space()
cuda = Space(is_available=lambda: os.environ.get("FAULT") == "gpu")
"""
