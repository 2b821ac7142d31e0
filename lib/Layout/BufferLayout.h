// Where the elements of a buffer lie in shared memory.
#pragma once

namespace triton_ext {

struct BufferLayout {
  /// The contiguous dimension, along which rows run.
  unsigned fastestDim = 0;
  /// Triton's swizzle: in row r, the groups of `vec` neighbours change places
  /// by an XOR with `r / perPhase % maxPhase`.
  unsigned vec = 1, perPhase = 1, maxPhase = 1;
  /// Whether Triton chose it to avoid bank conflicts, in a way that we do not
  /// model.
  bool isTailored = false;
};

} // namespace triton_ext
