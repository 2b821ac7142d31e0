// A store to `row * stride + col` writes an address twice if the stride is too
// small, which only a run-time test can rule out.
#pragma once

#include "Analysis/AffineForms.h"
#include "Versions/RunTimeTest.h"

namespace triton_ext {

class RowStrides {
public:
  /// For a tile that has `bytes` at each `pointer`. Nothing unless each bit of
  /// its index has a constant stride, or one that is known at the kernel's
  /// start.
  static std::optional<RowStrides> match(Value pointer, int64_t bytes,
                                         const AxisInfo &proved,
                                         const Signs &signs);

  /// Requires that each stride exceeds all that the smaller ones span.
  void requireDistinct(RunTimeTest &test) const;

private:
  /// An index below `extent`, times `stride` units of `bytes`.
  struct Level {
    Value stride;
    int64_t bytes, extent;
  };

  /// What the constant strides span, in bytes.
  int64_t rowBytes = 0;
  SmallVector<Level, 2> levels;
};

} // namespace triton_ext
