"""Holds the plugin to other people's programs, on the virtual GPU (docs/conformance.md)."""
