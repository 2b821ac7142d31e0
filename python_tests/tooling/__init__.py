"""The Makefile and tools/."""
