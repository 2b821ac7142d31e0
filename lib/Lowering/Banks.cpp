#include "Lowering/Banks.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

namespace triton_ext {

/// The dimension of the space that the vectors span under XOR.
static unsigned rankOf(ArrayRef<uint64_t> vectors) {
  SmallVector<uint64_t, 8> independent;
  for (uint64_t vector : vectors) {
    for (uint64_t known : independent)
      vector = std::min(vector, vector ^ known);
    if (vector)
      independent.push_back(vector);
  }
  return independent.size();
}

static uint64_t offsetOf(ArrayRef<int64_t> shape, Basis index,
                         BufferLayout buffer) {
  uint64_t stride = strideOf(shape, buffer.fastestDim),
           columns = shape[buffer.fastestDim];
  uint64_t row = index / (stride * columns) * stride + index % stride;
  uint64_t phase = row / buffer.perPhase % buffer.maxPhase;
  return row * columns + ((index / stride) ^ (phase * buffer.vec)) % columns;
}

unsigned bankConflicts(const LinearLayout &layout, unsigned elementBytes,
                       unsigned vector, BufferLayout buffer,
                       SharedMemory shared) {
  if (buffer.isTailored)
    return 1;
  // The lanes are served in groups that ask for one row of banks together.
  unsigned laneBytes = std::max(vector * elementBytes, shared.kBankBytes);
  Bases together(ArrayRef(layout.lane)
                     .take_front(llvm::Log2_32(shared.rowBytes() / laneBytes)));
  llvm::append_range(together,
                     ArrayRef(layout.reg).take_front(llvm::Log2_32(vector)));
  SmallVector<uint64_t, 8> words, banks;
  for (Basis basis : together) {
    words.push_back(offsetOf(layout.shape, basis, buffer) * elementBytes /
                    shared.kBankBytes);
    banks.push_back(words.back() % shared.banks);
  }
  return 1u << (rankOf(words) - rankOf(banks));
}

} // namespace triton_ext
