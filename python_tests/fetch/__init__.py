"""Tests of lib/Fetch."""
