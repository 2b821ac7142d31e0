"""Overrules the guard, for tests of one side's code."""

from triton_ext.compiler import policy


def always_ours(monkeypatch):
    monkeypatch.setattr(policy, "beats", lambda *_: True)


def stocks_where_right(monkeypatch):
    monkeypatch.setattr(policy, "beats", lambda *_: False)
