"""The environment variables."""

import pytest

from triton_ext import TritonExtError
from triton_ext.core import settings


@pytest.mark.parametrize(
    ("name", "value"),
    [("TRITON_EXT_STRICT", "2"), ("TRITON_EXT_RANDOM_LAYOUTS", "-1"), ("TRITON_EXT_SKIP", "(")],
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(TritonExtError, match=f"^{name}='.{{1,2}}' is "):
        settings.current()
