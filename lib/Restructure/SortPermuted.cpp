#include "Restructure/SortPermuted.h"

#include "Analysis/AffineForms.h"
#include "IR/DeadCode.h"
#include "IR/Tags.h"
#include "Restructure/RunStarts.h"
#include "Restructure/WideAccesses.h"
#include "Target/GlobalMemory.h"
#include "llvm/ADT/Sequence.h"

namespace triton_ext {
namespace {

/// An access of whole words fills its sectors as it is, in the layout of
/// `tilingByAddress`. But stock gives a load without vectors the threads of its
/// users, which it must then keep for the sake of memory order.
constexpr int64_t kWordBytes = 4;

/// Neighbouring bits of the index whose strides double.
struct Digit {
  int64_t size, bytes;
};

struct Permuted {
  AccessOp access;
  /// From the slowest in the tile.
  SmallVector<Digit> digits;
};

bool takesDigits(Value pointer) {
  return llvm::any_of(
      backwardSlice(pointer, nullptr, isComputation), [](Value part) {
        using enum Arithmetic;
        return llvm::is_contained({Div, Rem, And, ShiftRight},
                                  arithmeticOf(part.getDefiningOp()));
      });
}

/// Nothing unless the sorted elements make whole vectors.
std::optional<SmallVector<Digit>> digitsOf(Value pointer, AffineForms &forms) {
  AffineForm address = forms.of(pointer), starts = address;
  SmallVector<Digit> digits;
  int64_t covered = 0;
  for (unsigned bit = 0; bit < indexBits(shapeOf(pointer)); ++bit) {
    int64_t bytes = address.factorOf(bit);
    if (bytes <= 0)
      return std::nullopt;
    if (bytes < kVectorBytes && llvm::isPowerOf2_64(bytes)) {
      covered += bytes;
      starts.factors.erase(bit);
    }
    if (bit && bytes == digits.back().size * digits.back().bytes)
      digits.back().size *= 2;
    else
      digits.push_back({2, bytes});
  }
  if (forms.nonlinearBitsOf(address) || !address.spanOfBits(unitOf(pointer)) ||
      covered + unitOf(pointer) != kVectorBytes ||
      forms.divisorOf(starts) < kVectorBytes)
    return std::nullopt;
  std::ranges::reverse(digits);
  return digits;
}

std::vector<Permuted> findPermuted(ModuleOp module, bool disjoint) {
  auto accesses =
      llvm::filter_to_vector(opsOfType<AccessOp>(module), [](AccessOp access) {
        return !access.getMask() && mayWiden(access) &&
               pinOf(access) == Pin::None && takesDigits(access.getPtr());
      });
  if (accesses.empty())
    return {};
  ControlFlow flow(module);
  Signs signs(module, flow);
  AxisInfo proved(module, flow, signs);
  AffineForms forms(proved, signs, AffineForms::Overflow::Wraps);
  Aliases aliases(module, disjoint);
  std::vector<Permuted> found;
  for (AccessOp access : accesses) {
    bool hasVectors =
        llvm::any_of(llvm::seq(access.getShape().size()), [&](unsigned dim) {
          int64_t vector = proved.maxVector(access, dim);
          return (vector > 1 || !access->getNumResults()) &&
                 vector * unitOf(access.getPtr()) >= kWordBytes;
        });
    if (!hasVectors && !aliases.mayPassStores(access))
      if (auto digits = digitsOf(access.getPtr(), forms))
        found.push_back({access, *digits});
  }
  return found;
}

/// Null unless the address of the first element can be computed on its own.
Operation *putInOrder(AccessOp access, ArrayRef<Digit> digits) {
  Value pointers = access.getPtr();
  Shape shape(access.getShape());
  for (auto [dim, size] : llvm::enumerate(shape))
    if (!(pointers = RunStarts(size).of(pointers, dim)))
      return nullptr;

  Dims order = llvm::to_vector<4>(llvm::seq<unsigned>(digits.size())),
       back = order;
  llvm::sort(order, [&](unsigned a, unsigned b) {
    return digits[a].bytes > digits[b].bytes;
  });
  Shape asWritten, sorted;
  SmallVector<Digit> ranges;
  for (auto [place, dim] : llvm::enumerate(order)) {
    auto [size, bytes] = digits[dim];
    back[dim] = place;
    asWritten.push_back(digits[place].size);
    sorted.push_back(size);
    if (place && ranges.back().bytes == size * bytes)
      ranges.back() = {ranges.back().size * size, bytes};
    else
      ranges.push_back({size, bytes});
  }

  // A reshape of the pointer would hide its alignment from Triton.
  TtirBuilder builder(access, withoutTags(access->getLoc()));
  while (shapeOf(pointers).size() < ranges.size())
    pointers = builder.expand(pointers, 0);
  unsigned rank = shapeOf(pointers).size(), dim = rank - ranges.size();
  for (auto [size, bytes] : ranges) {
    Value steps = builder.range(size);
    if (int64_t stride = bytes / unitOf(pointers); stride > 1)
      steps = builder.multiply(
          steps, builder.integer(getElementTypeOrSelf(steps), stride));
    pointers =
        builder.addPointer(pointers, layAlong(builder, steps, dim++, rank));
  }
  hintAlignedRows(pointers, rank - 1);

  SmallVector<Value> operands = {pointers};
  if (auto store = dyn_cast<StoreOp>(access.getOperation()))
    operands.push_back(builder.reshape(
        builder.transpose(builder.reshape(store.getValue(), asWritten), order),
        shapeOf(pointers)));
  Operation *wide = builder.copy(access, operands, shapeOf(pointers));
  wide->setLoc(builder.location);
  for (auto [old, loaded] : llvm::zip(access->getResults(), wide->getResults()))
    old.replaceAllUsesWith(builder.reshape(
        builder.transpose(builder.reshape(loaded, sorted), back), shape));
  return wide;
}

struct SortPermutedPass : ModulePass<SortPermutedPass> {
  Option<bool> disjoint{
      *this, "disjoint",
      llvm::cl::desc("Two arguments overlap only at the same offsets")};

  void transform(ModuleOp module) {
    std::vector<Permuted> found = findPermuted(module, disjoint);
    WideAccesses sorted;
    for (auto [access, digits] : found)
      if (Operation *wide = putInOrder(access, digits)) {
        sorted[wide] = {*readMark(access)};
        access->erase();
      }
    if (!found.empty()) {
      markWide(module, sorted);
      eraseDeadCode(module);
    }
    findings() = sorted.size();
  }
};

} // namespace

bool mayHavePermutedAccess(ModuleOp module) {
  return !findPermuted(module, /*disjoint=*/true).empty();
}

std::unique_ptr<NamedPass> createSortPermutedPass() {
  return std::make_unique<SortPermutedPass>();
}

} // namespace triton_ext
