// Builds new layouts as candidates.
#pragma once

#include "Graph/Kernel.h"

namespace triton_ext {

/// The layout that coalesces `access` with vectors of at most `maxVector`.
const Layout *coalescedTiling(Kernel &kernel, Operation *access,
                              unsigned maxVector);

/// Where addresses interleave the dimensions, as in a permutation of a dense
/// range, no blocked layout coalesces them. This gives the layout whose lanes
/// follow the addresses; or null if `coalescedTiling` does as well.
const Layout *tilingByAddress(Kernel &kernel, Operation *access);

/// The blocked layout `base`, with each thread's elements along `dim` side by
/// side. A scan along it then crosses lanes once, and an access has vectors.
const Layout *packedTiling(Layouts &layouts, const Layout *base, unsigned dim);

/// Variants of the blocked layout `base` with less of `axis` across warps and
/// lanes, which make a reduce or scan along it cheaper. The likeliest is first.
SmallVector<const Layout *> reductionTilings(Layouts &layouts,
                                             const Layout *base, unsigned axis);

/// For the threads of `like`, filling the dimensions in `order` as Triton's
/// coalescing does.
const Layout *blockedTiling(Layouts &layouts, const Layout *like,
                            ArrayRef<unsigned> order,
                            const Dims &sizePerThread);

/// For the threads of `like`: vectors along `dim`, which is the fastest.
const Layout *vectorTiling(Layouts &layouts, const Layout *like, unsigned dim,
                           unsigned vector);

} // namespace triton_ext
