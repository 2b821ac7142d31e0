#include "Lowering/Conversion.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

namespace triton_ext {

static constexpr unsigned kShuffleBytes = 4;

/// ldmatrix or stmatrix spreads a 16-byte vector of one side over some lanes of
/// the other. Returns how many elements of it stay in one lane, or 0 if the
/// layouts do not allow it.
static unsigned matrixRun(const LinearLayout &spread, Basis vectorRegisters,
                          unsigned common, unsigned elementBytes) {
  auto inVector = [&](unsigned first, unsigned count) {
    return spread.lane.size() == 5 &&
           countBases(ArrayRef(spread.lane).slice(first, count),
                      vectorRegisters) == count;
  };
  if (elementBytes <= 4 && common * elementBytes >= 4 && inVector(0, 2))
    return 4 / elementBytes;
  return elementBytes == 2 && inVector(2, 3);
}

Conversion classifyConversion(const LinearLayout &from, const LinearLayout &to,
                              unsigned elementBytes, SharedMemory shared) {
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
  result.vector = std::clamp(shared.kVectorBytes / elementBytes, 1u, common);
  unsigned run = shared.loadsMatrices
                     ? matrixRun(to, fromRegisters, common, elementBytes)
                     : 0;
  if (!run && shared.storesMatrices)
    run = matrixRun(from, toRegisters, common, elementBytes);
  result.rounds = std::clamp<uint64_t>(bytes / shared.rowBytes(), 1,
                                       common / (run ? run : result.vector));
  if (run)
    result.vector =
        std::min(shared.kVectorBytes / elementBytes,
                 std::max(to.elementsPerThread() / result.rounds, 1u));
  result.scratchBytes = bytes / result.rounds;
  return result;
}

} // namespace triton_ext
