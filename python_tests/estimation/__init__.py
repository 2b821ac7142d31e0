"""triton_ext/estimation: the times that `triton-ext estimate` predicts."""
