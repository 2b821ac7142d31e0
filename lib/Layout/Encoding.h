// Triton's families of register layouts as plain data, and their meaning as
// linear layouts.
#pragma once

#include "Layout/LinearLayout.h"

namespace triton_ext {

/// One number per dimension.
using Dims = SmallVector<unsigned, 4>;

struct Encoding {
  enum Kind {
    Unknown,
    Blocked,
    Slice,
    Linear,
    NvidiaMma,
    Mfma,
    Wmma,
    DotOperand
  };
  Kind kind = Unknown;
  unsigned rank = 0;

  Dims sizePerThread, threadsPerWarp, warpsPerCTA, order;
  /// Bases as coordinates. `block` is the CGA layout in every family.
  SmallVector<Dims, 0> reg, lane, warp, block;

  /// Of a slice or a dot operand.
  const Encoding *parent = nullptr;
  unsigned slicedDim = 0, operandIndex = 0, kWidth = 0;

  /// Of the matrix units.
  Dims instrShape, tilesPerWarp;
  unsigned version = 0, elementBits = 32;
  bool transposed = false;

  /// This encoding with its slices peeled off.
  const Encoding &unsliced() const {
    return kind == Slice ? parent->unsliced() : *this;
  }
};

/// The layout of a tensor of `shape`, or nothing for a family we do not model.
std::optional<LinearLayout> linearize(const Encoding &encoding,
                                      ArrayRef<int64_t> shape);

/// A blocked encoding that gives exactly `layout`, if there is one.
std::optional<Encoding> asBlocked(const LinearLayout &layout);

/// The linear encoding that gives exactly `layout`.
Encoding asLinear(const LinearLayout &layout);

} // namespace triton_ext
