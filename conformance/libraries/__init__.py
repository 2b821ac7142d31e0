"""Liger Kernel, flash-linear-attention and FlagGems through their Python functions, against torch."""
