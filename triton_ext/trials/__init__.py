"""Tries both compilers on a user's own program and GPU: `verify`, `bench` and `calibrate`."""

LAUNCH_FILE = "launch.json"
"""Makes a folder a reproducer of `verify`."""
