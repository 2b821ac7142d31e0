"""Measures how often `verify` catches a fault that is planted in a real kernel."""
