"""triton_ext/simt: the executor."""
