"""Overrules the guard, for tests of one side's code."""

from triton_ext.compiler import guard


def always_ours(monkeypatch):
    monkeypatch.setattr(guard, "beats", lambda *_: True)


def stocks_where_right(monkeypatch):
    monkeypatch.setattr(guard, "beats", lambda *_: False)
