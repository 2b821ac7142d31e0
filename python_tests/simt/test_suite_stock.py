"""Stock Triton's code gives the references' numbers on the executor, which validates the executor."""

import pytest

from examples.kernels.executor import run_case, stock_is_wrong
from examples.kernels.suite import CASES
from triton_ext import simt


@pytest.mark.parametrize("target", simt.TARGETS)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_stock_matches_the_reference(case, target):
    if stock_is_wrong(case, target):
        with pytest.raises(AssertionError, match="Mismatched elements"):
            run_case(case, target)
    else:
        assert run_case(case, target).instructions > 0
