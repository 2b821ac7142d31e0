"""triton_ext/dry_run: programs that run with no GPU and no memory."""
