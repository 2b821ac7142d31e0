"""triton_ext/advice: what `explain` tells a kernel's author to change."""
