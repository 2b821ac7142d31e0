"""lib/Analysis: what we know of indices."""
