"""Puts the plugin into Triton and torch. While it is off, every hook leaves their work as it is."""
