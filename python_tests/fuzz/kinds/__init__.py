"""The *kinds*: statements through which a kernel can observe its layouts, and their harmless twins."""

import random

from fuzz.kinds import (
    combiners,
    effects,
    fetches,
    hints,
    indices,
    overlaps,
    picks,
    roundings,
    row_loops,
    sizes,
    spellings,
    vendor_faults,
)

LOOP_KINDS = {
    "row-fold": row_loops.row_fold,
    "reread-row": row_loops.reread_row,
    "tile-dependent-loop": row_loops.tile_dependent_loop,
    "divided-index": sizes.divided_index,
    "sized-rows": sizes.sized_rows,
    "row-walk": fetches.row_walk,
}
"""These are often a kernel's only statement, since some of their rewrites depend on all the rest of it."""
KINDS = {
    "partial-combiner": combiners.partial,
    "guarded-combiner": combiners.guarded,
    "linear-recurrence": combiners.linear_recurrence,
    "tie-break": picks.tie_break,
    "first-or-last": picks.first_or_last,
    "total-order": picks.total_order,
    "twin-sums": roundings.twin_sums,
    "cancelling-sums": roundings.cancelling_sums,
    "negative-index": indices.visibly_negative,
    "hidden-negative": indices.negative_at_run_time,
    "varying-other": indices.varying_other,
    "varying-divisor": indices.varying_divisor,
    "true-hint": hints.true_hint,
    "false-hint": hints.false_hint,
    "colliding-store": overlaps.colliding_store,
    "colliding-atomic": overlaps.colliding_atomic,
    "overlapping-outputs": overlaps.overlapping_outputs,
    "overlapping-rows": overlaps.overlapping_rows,
    "volatile-load": effects.volatile_load,
    "impure-assembly": effects.impure_assembly,
    "vendor-faults": vendor_faults.miscompiled,
    **LOOP_KINDS,
    "strided-records": spellings.strided_records,
    "permuted-range": spellings.permuted_range,
    "reverse-scan": spellings.reverse_scan,
}


def kinds_of(seed):
    """Return the kinds of a seed's kernel. They have a stream of their own, which the statements ignore."""
    stream = random.Random(f"kinds {seed}")
    return tuple(stream.sample(list(KINDS), stream.choices((0, 1, 2), (40, 55, 5))[0]))
