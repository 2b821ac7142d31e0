"""Runs a program with no GPU, and notes each Triton launch in a journal (docs/estimate.md).

`launches` and `inductor` take the place of the launchers, and `torch_device` that of torch's GPU.
"""
