"""The sums of a comparison."""

from triton_ext.measure.ratios import summarise


def test_compare_sums_up_time_proofs_and_losses():
    def row(name, seconds, exact, **ours):
        stock = dict(barriers=4, instructions=1000, global_accesses=8, shared_bytes=0, seconds=1)
        return {"kernel": name, "stock": stock, "ours": stock | ours | {"seconds": seconds, "exact": exact}}

    rows = [
        row("traded", 0.5, True, barriers=0, instructions=1200),
        row("longer", 0.5, False, instructions=1200),
        row("waits", 0.5, True, barriers=5),
        {"kernel": "broken", "stock": {"error": "no"}, "ours": {"error": "no"}},
    ]
    assert summarise(rows) == {"compiled": 3, "exact": 2, "compile_time": 0.5, "worse": ["longer", "waits"]}
