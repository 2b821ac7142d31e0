"""What every other folder builds on. Importing any of it loads neither Triton nor torch."""

__version__ = "0.2.0"
