// Layouts that verify, but that some release of Triton lowers wrongly or not at
// all. docs/testing.md lists what goes wrong.
#pragma once

#include "IR/Layouts.h"
#include "Target/Target.h"

namespace triton_ext {

/// Triton upcasts this many of a thread's bytes at once.
constexpr unsigned kUpcastGroup = 4;

/// Triton's scan infers the order of a blocked layout's registers from its
/// sizes. This tells whether it infers the true one.
bool scanFindsItsRegisters(const Layout *blocked, unsigned axis);

/// Whether a reduce, scan, cat or atomic is lowered correctly with its operands
/// in `in`. True for other ops.
bool lowersCorrectly(const Target &target, Operation *op, const Layout *in);

/// Each group of bytes takes the scale of its first element. `scaleVaries` has
/// the bits of an index that the scale depends on, if there is one.
bool upcastsCorrectly(Operation *op, const LinearLayout &in,
                      const LinearLayout &out, Basis scaleVaries);

/// Triton's canonicalizer folds a convert into the cat before it, and checks
/// only the number of registers. That is correct only if both layouts replicate
/// along the same bits.
bool mayFollowCat(const Target &target, const LinearLayout &cat,
                  const LinearLayout &layout);

/// Before 3.8, Triton aborts on a WMMA layout over part of a tile.
bool cutsWmmaTile(const Layout *layout);

/// Whether stock may have miscompiled `op` in a way that its layouts do not
/// show, or that no change of them would fix.
bool isPossiblyMiscompiled(const Target &target, Operation *op,
                           Layouts &layouts);

/// Whether loops and branches must use one encoding for equal layouts. AMD's
/// lowering leaves a cast unresolved if one value reaches branches in two.
bool mergesNeedOneEncoding(const Target &target);

} // namespace triton_ext
