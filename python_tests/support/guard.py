"""Overrules the guard, for tests of one side's code."""

from triton_ext.compiler import guard, versions


def always_ours(monkeypatch):
    monkeypatch.setattr(guard, "beats", lambda *_: True)


def stocks_where_right(monkeypatch):
    monkeypatch.setattr(guard, "beats", lambda *_: False)


def always_versioned(monkeypatch):
    """A kernel then gets all the versions that it can have."""
    monkeypatch.setattr(versions, "share", lambda joined, *_: -len(joined.steps))
    monkeypatch.setattr(versions, "pays", lambda *_: True)
