"""Puts the plugin into Triton and torch. Start at `table`, which lists every patch."""
