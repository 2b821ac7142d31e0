"""Choosing whose layouts a compilation takes."""

import os

import pytest

from examples.modes import layouts
from triton_ext.core import switch


def test_a_mode_holds_inside_its_block_and_leaves_the_environment_as_it_was(monkeypatch):
    monkeypatch.setenv("TRITON_EXT_STRICT", "0")
    monkeypatch.delenv("TRITON_EXT_RANDOM_LAYOUTS", raising=False)
    before = dict(os.environ)
    with pytest.raises(KeyError), layouts("random", 7):
        assert (switch.active().strict, switch.active().random_seed) == (True, 7)
        with layouts("stock"):
            assert switch.active() is None
        raise KeyError
    assert dict(os.environ) == before


def test_a_misspelt_mode_is_not_taken_for_the_cheapest():
    with pytest.raises(ValueError, match="unknown mode 'stok'"), layouts("stok"):
        pass
