"""Measures what stock Triton and the plugin make of a kernel."""
