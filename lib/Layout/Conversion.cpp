#include "Layout/Conversion.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

namespace triton_ext {

/// The widest shared-memory instruction, a shuffle, and one row of banks.
static constexpr unsigned kVectorBytes = 16, kShuffleBytes = 4, kRowBytes = 128;

static Basis unionOf(ArrayRef<Basis> bases) {
  Basis all = 0;
  for (Basis basis : bases)
    all |= basis;
  return all;
}

Conversion classifyConversion(const LinearLayout &from, const LinearLayout &to,
                              unsigned elementBytes) {
  Conversion result;
  if (from.sameThreads(to))
    return result;

  Basis fromRegisters = unionOf(from.reg), toRegisters = unionOf(to.reg);
  unsigned common = 1u << llvm::popcount(fromRegisters & toRegisters);
  result.exchangedBits = std::max(countBases(from.lane, toRegisters),
                                  countBases(to.lane, fromRegisters));
  bool sameWarps = from.sameWarps(to);
  if (sameWarps && result.exchangedBits < 2) {
    result.kind = Conversion::Shuffles;
    result.vector = std::clamp(kShuffleBytes / elementBytes, 1u, common);
    return result;
  }

  if (from.block != to.block)
    result.kind = Conversion::ClusterShared;
  else if (sameWarps && from.warpCopies() == 1)
    result.kind = Conversion::WarpShared;
  else
    result.kind = Conversion::BlockShared;

  // Register bits that both sides have widen the vector first; the rest split
  // the transfer into rounds, as long as a round still fills the banks.
  uint64_t bytes = uint64_t(elementBytes)
                   << (indexBits(from.shape) - countBases(from.block));
  result.vector = std::clamp(kVectorBytes / elementBytes, 1u, common);
  result.rounds =
      std::clamp<uint64_t>(bytes / kRowBytes, 1, common / result.vector);
  result.scratchBytes = bytes / result.rounds;
  return result;
}

} // namespace triton_ext
