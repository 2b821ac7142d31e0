"""triton_ext/core: the settings and the library."""
