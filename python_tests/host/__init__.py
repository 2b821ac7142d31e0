"""triton_ext/host: running Triton's own passes."""
