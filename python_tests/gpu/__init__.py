"""The regression suite for real GPUs."""
