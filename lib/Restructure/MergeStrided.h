// Strided accesses that together cover a dense range become one wide access.
//
//   gate = load(p + 2 * i, m)           both = load(p + 8 * j + arange(8), m)
//   up = load(p + 2 * i + 1, m)    ->   gate, up = split(reshape(both))
//
// This keeps every value, and touches the same bytes.
//  - The members' addresses differ by constants, and their masks are equal,
//    even where offsets overflow (Analysis/AffineForms.h).
//  - Nothing between them can see them move (Widening/StridedGroups.h).
//  - No two elements of the stores collide, by proof or by a run-time test.
//  - The new accesses get the strictest memory order.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// What the two passes would find to merge, at most, in any version.
struct StridedAccesses {
  bool withoutTest = false, withTest = false;
};

/// All three take marked TTIR.
StridedAccesses surveyStridedAccesses(ModuleOp module);
std::unique_ptr<NamedPass> createMergeStridedPass();
/// It also merges the stores that need a run-time test, and does nothing
/// without any.
std::unique_ptr<NamedPass> createMergeStridedRowsPass();

} // namespace triton_ext
