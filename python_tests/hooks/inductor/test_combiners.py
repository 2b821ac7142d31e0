"""Each release of torch writes its combiners differently, and they must still be free to reorder."""

import pytest

from support.combining import why_unknown

helpers = pytest.importorskip("torch._inductor.runtime.triton_helpers", reason="torch is not installed")
TYPES = {
    "welford_combine": "fff", "maximum_with_index": "fi", "minimum_with_index": "ii", "maximum": "f",
    "minimum": "f", "_prod_accumulate": "f", "_any_combine": "i",
}  # fmt: skip
LATER = {"_maximum_reduce": "f", "_minimum_reduce": "f", "fmaximum": "f"}


@pytest.mark.parametrize("name", [*TYPES, *(name for name in LATER if hasattr(helpers, name))])
def test_inductors_combiner_is_free(name):
    assert why_unknown(getattr(helpers, name), (TYPES | LATER)[name]) is None
