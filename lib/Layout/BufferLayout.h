// Where the elements of a buffer lie in shared memory.
#pragma once

namespace triton_ext {

struct BufferLayout {
  /// The dimension along which neighbours lie, and so make up a row.
  unsigned fastestDim = 0;
  /// Triton's swizzle: in row r, the groups of `vec` neighbours change places
  /// by an XOR with `r / perPhase % maxPhase`.
  unsigned vec = 1, perPhase = 1, maxPhase = 1;
  /// Whether it was made to suit its readers in a way that we do not model.
  bool isTailored = false;
};

} // namespace triton_ext
