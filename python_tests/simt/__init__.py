"""triton_ext/simt: the executor. Release 0.1.0 had it here, so `import simt` still gives its names."""

from triton_ext.simt import *  # noqa: F403
