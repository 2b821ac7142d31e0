"""triton_ext/compiler: a kernel's way through the stage."""
