// Triton finds vectors only along a tile's dimensions, and not at all through
// shifts and masks. An access whose offsets permute a dense range is therefore
// written again with its elements in the order of their addresses.
//
//   store(p + (i >> 5 | (i & 31) << 5), x)
//     -> store(p + arange(1024), reshape(trans(reshape(x, 32, 32))))
//
// Each bit of the index has a constant stride even where offsets overflow
// (Analysis/AffineForms.h), so every element keeps its address. The new access
// gets the strictest memory order.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// Both take marked TTIR.
bool mayHavePermutedAccess(ModuleOp module);
std::unique_ptr<NamedPass> createSortPermutedPass();

} // namespace triton_ext
