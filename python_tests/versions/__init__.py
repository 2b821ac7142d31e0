"""Tests of the fast versions of lib/Versions."""
