"""The *virtual GPU*: the executor as Triton's active driver (docs/virtual-gpu.md)."""
