"""The sums of a comparison."""

from triton_ext.measure.ratios import geomean_ratios, summarise


def test_compare_sums_up_time_proofs_and_losses():
    def row(name, seconds, exact, worse):
        return {
            "kernel": name,
            "stock": {"barriers": 3, "seconds": 1},
            "ours": {"barriers": 1, "seconds": seconds, "exact": exact, "worse": worse},
        }

    rows = [
        row("faster", 0.5, True, False),
        row("slower", 0.5, False, True),
        {"kernel": "broken", "stock": {"error": "no"}, "ours": {"error": "no"}},
    ]
    assert summarise(rows) == {"compiled": 2, "exact": 1, "compile_time": 0.5, "worse": ["slower"]}
    assert geomean_ratios(rows) == {"barriers": 0.5}
