// Where pointers point. Offsets are found by running the index arithmetic at a
// few elements, with made-up values for whatever is known only at run time.
#pragma once

#include "IR/ControlFlow.h"
#include "llvm/ADT/SmallBitVector.h"

namespace triton_ext {

class Addresses {
public:
  /// A value at row-major index 0, then at indices 1, 2, 4 and so on.
  using Samples = SmallVector<uint64_t, 12>;

  /// Made-up values are at least this large.
  static constexpr uint64_t kMinGuess = 1 << 20;

  /// The iteration in which an induction variable is sampled. Carried values
  /// are always sampled in the first, so only there do `p += n` and `p + i * n`
  /// agree. But an induction variable of zero hides the strides that depend on
  /// it.
  enum class Iteration { First, Second };

  Addresses(ModuleOp module, const ControlFlow &flow,
            Iteration iteration = Iteration::Second);

  /// Byte offsets from the pointer's base. Pointers that are computed the same
  /// way from their bases always have equal samples.
  const Samples &offsets(Value pointer) const { return samples.at(pointer); }
  /// How many bytes the pointer moves when index bit `bit` is set.
  uint64_t stride(Value pointer, unsigned bit) const;
  /// The arguments that a pointer may derive from. All bits are set for one
  /// that was loaded or made from an integer.
  const llvm::SmallBitVector &bases(Value pointer) const {
    return origins.at(pointer);
  }

private:
  Samples sample(Value value, Operation *op) const;
  uint64_t sampleAt(Value value, unsigned probe) const;
  bool isUniform(Value value) const;
  uint64_t evaluate(Operation *op, unsigned probe, uint64_t seed) const;
  void traceBases(ArrayRef<Value> pointers);

  const ControlFlow &flow;
  Iteration iteration;
  DenseMap<Value, Samples> samples;
  DenseMap<Value, llvm::SmallBitVector> origins;
};

} // namespace triton_ext
