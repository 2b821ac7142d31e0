// Proves that no two elements of an access have one address.
//
// The address is read as a sum of indices times strides. An index is a position
// along an axis of the tile, a loop's iteration, or a digit of another such
// sum, as in `i // 64 % 8`. Equal addresses have equal indices if each stride
// exceeds the range of the terms with smaller strides. A stride that is known
// only at run time may be zero, unless the mask keeps the smaller indices below
// it. Failing that, the indices are the bits of the position (AffineForms.h),
// which covers a permutation of a dense range in any spelling.
//
// Offsets are taken not to overflow their type.
#pragma once

#include "Analysis/AxisInfo.h"

namespace triton_ext {

enum class Distinctness { Unproved, UnderMask, Always };

/// Which executions of the access are compared.
enum class Scope { OneIteration, AllIterations };

/// Whether equal addresses can only be those of one position in the tile.
Distinctness distinctnessOf(AccessOp access, Scope scope,
                            const AxisInfo &proved, const Signs &signs);

} // namespace triton_ext
