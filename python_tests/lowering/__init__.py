"""lib/Lowering: what Triton emits for a layout, and what it gets wrong."""
