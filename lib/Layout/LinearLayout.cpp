#include "Layout/LinearLayout.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace triton_ext {

unsigned indexBits(ArrayRef<int64_t> shape) {
  unsigned bits = 0;
  for (int64_t size : shape)
    bits += llvm::Log2_64(size);
  return bits;
}

Basis strideOf(ArrayRef<int64_t> shape, unsigned dim) {
  return Basis(1) << indexBits(shape.drop_front(dim + 1));
}

Basis maskOf(ArrayRef<int64_t> shape, unsigned dim) {
  return (shape[dim] - 1) * strideOf(shape, dim);
}

unsigned dimOf(ArrayRef<int64_t> shape, Basis basis) {
  unsigned dim = shape.size() - 1;
  while (dim > 0 && !(basis & maskOf(shape, dim)))
    --dim;
  return dim;
}

Basis transposeIndex(ArrayRef<int64_t> shape, ArrayRef<unsigned> order,
                     Basis index) {
  Basis moved = 0;
  for (unsigned dim : order)
    moved = moved * shape[dim] +
            (index & maskOf(shape, dim)) / strideOf(shape, dim);
  return moved;
}

unsigned countBases(ArrayRef<Basis> bases, Basis mask) {
  return llvm::count_if(bases, [&](Basis basis) { return basis & mask; });
}

Basis unionOf(ArrayRef<Basis> bases) {
  return std::reduce(bases.begin(), bases.end(), Basis(0), std::bit_or());
}

template <typename Fn> static void mapBases(LinearLayout &layout, Fn fn) {
  for (Bases *bases : {&layout.reg, &layout.lane, &layout.warp, &layout.block})
    for (Basis &basis : *bases)
      basis = fn(basis);
}

bool LinearLayout::sameWarps(const LinearLayout &other) const {
  return indexBits(shape) == indexBits(other.shape) && warp == other.warp &&
         block == other.block;
}

bool LinearLayout::sameThreads(const LinearLayout &other) const {
  return sameWarps(other) && lane == other.lane;
}

unsigned LinearLayout::contiguousDim() const {
  for (Basis basis : llvm::concat<const Basis>(reg, lane))
    if (basis && basis == strideOf(shape, dimOf(shape, basis)))
      return dimOf(shape, basis);
  return shape.size() - 1;
}

unsigned LinearLayout::runAlong(unsigned dim) const {
  unsigned run = 1;
  for (Basis basis : reg) {
    if (!basis)
      continue;
    if (run == shape[dim] || basis != run * strideOf(shape, dim))
      break;
    run *= 2;
  }
  return run;
}

LinearLayout LinearLayout::withoutDuplicateRegisters() const {
  LinearLayout result = *this;
  llvm::erase(result.reg, Basis(0));
  return result;
}

LinearLayout LinearLayout::reshaped(ArrayRef<int64_t> newShape) const {
  LinearLayout result = *this;
  result.shape.assign(newShape.begin(), newShape.end());
  return result;
}

LinearLayout LinearLayout::transposed(ArrayRef<unsigned> order) const {
  LinearLayout result = *this;
  for (auto [size, dim] : llvm::zip(result.shape, order))
    size = shape[dim];
  mapBases(result,
           [&](Basis basis) { return transposeIndex(shape, order, basis); });
  return result;
}

LinearLayout LinearLayout::unpacked(unsigned dim) const {
  LinearLayout result = *this;
  Basis stride = strideOf(shape, dim);
  result.shape[dim] *= 2;
  mapBases(result, [&](Basis basis) { return basis + (basis & -stride); });
  result.reg.insert(result.reg.begin(), stride);
  return result;
}

std::optional<LinearLayout> LinearLayout::packed(unsigned dim) const {
  Basis stride = strideOf(shape, dim);
  if (shape[dim] < 2 || reg.empty() || reg.front() != stride)
    return std::nullopt;
  LinearLayout result = *this;
  result.shape[dim] /= 2;
  result.reg.erase(result.reg.begin());
  mapBases(result, [&](Basis basis) { return basis - (basis & -stride) / 2; });
  return result;
}

LinearLayout LinearLayout::joined() const {
  LinearLayout result = *this;
  result.shape.push_back(2);
  mapBases(result, [](Basis basis) { return basis << 1; });
  result.reg.insert(result.reg.begin(), 1);
  return result;
}

std::optional<LinearLayout> LinearLayout::split() const {
  if (shape.back() != 2 || !llvm::is_contained(reg, Basis(1)))
    return std::nullopt;
  LinearLayout result = *this;
  result.shape.pop_back();
  llvm::erase(result.reg, Basis(1));
  mapBases(result, [](Basis basis) { return basis >> 1; });
  return result;
}

} // namespace triton_ext
