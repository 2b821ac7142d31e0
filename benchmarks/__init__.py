"""Measurements of the plugin, each a module with a command line."""
