"""Advice on the reduces and scans that keep stock's combining tree (docs/observable.md)."""

from ..core.library import Report
from .finding import Finding

_REMEDIES = {
    "two empty states": "Guard the division against 0 / 0, with `tl.where(weight == 0, 0, ...)`.",
    "not Welford's": "Combine sums, and divide once afterwards.",
    "swapped": "Make it symmetric: break a tie by the index, as `tl.argmax` does with `tie_break_left=True`.",
    "regrouped": "Make it associative for all values. An online softmax must guard two maxima of `-inf`.",
    "has computed": "Compute what it compares beforehand, and pass that in as one more tensor.",
    "too many cases": "Split it into several, each with fewer tensors that are compared.",
    "laws are not known": "If you can, apply that op to the elements beforehand, or to the result.",
}
"""By some words of the reason that lib/Analysis/Combiners.cpp gives."""


def findings(report: Report) -> list[Finding]:
    """The reason is certain. No gain is predicted, since another combiner is another kernel."""
    solutions = report["layouts"]["solutions"]
    kept = {(op["op"], op["source"], op["reason"]) for last in solutions[-1:] for op in last["kept_trees"]}
    return [
        Finding(
            "combiner",
            source,
            f"{op} keeps stock's combining tree: {reason}",
            [
                "Its result may depend on the order of its steps, so the plugin cannot change its layout.",
                *(remedy for words, remedy in _REMEDIES.items() if words in reason),
            ],
        )
        for op, source, reason in sorted(kept)
    ]
