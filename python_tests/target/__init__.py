"""lib/Target: what the library knows of each GPU."""
