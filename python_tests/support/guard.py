"""Overrules the guard, for tests of one side's code."""

import math

from triton_ext.compiler import fetching, guard, versions


def always_ours(monkeypatch):
    monkeypatch.setattr(guard, "beats", lambda *_: True)


def stocks_where_right(monkeypatch):
    monkeypatch.setattr(guard, "beats", lambda *_: False)


def always_versioned(monkeypatch):
    """A kernel then gets all the versions that it can have."""
    monkeypatch.setattr(versions, "share", lambda joined, *_: -len(joined.steps))
    monkeypatch.setattr(versions, "promises", lambda *_: True)
    monkeypatch.setattr(versions, "pays", lambda *_: True)


def always_fetching(monkeypatch):
    monkeypatch.setattr(fetching, "blocks_that_gain", lambda *_: math.inf)
    monkeypatch.setattr(fetching, "affords_test", lambda _: True)
    monkeypatch.setattr(fetching, "pays", lambda *_: True)


def one_version_of_each_loop(monkeypatch):
    monkeypatch.setattr(fetching, "select", lambda *_: None)
