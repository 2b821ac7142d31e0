// The patterns that Triton's later passes match, which our layouts must keep.
#pragma once

#include "Analysis/AxisInfo.h"
#include "IR/Layouts.h"
#include "Target/Target.h"

namespace triton_ext {

/// The pipeliner leaves a load alone if a thread's vector is narrower.
constexpr unsigned kMinCopyBytes = 4;

/// Which of the host's passes have yet to run.
struct Upcoming {
  /// AccelerateMatmul, which gives dots their real layouts.
  bool matmul = false;
  /// AMD's OptimizeEpilogue, which stores a matmul's result in its own layout.
  bool epilogue = false;

  /// The software pipeliner's default number of stages; zero once it has run.
  unsigned stages = 0;
};

class Expectations {
public:
  Expectations(ModuleOp module, Upcoming upcoming, const Target &target,
               Layouts &layouts, const ControlFlow &flow, const AxisInfo &axes);

  bool keepsLayout(Operation *access) const { return kept.contains(access); }
  /// Whether a load feeds a dot operand and is not pipelined. It either keeps
  /// its layout, which decides the buffer's, or loads in the operand's layout.
  bool mayLoadAsOperand(Operation *load) const {
    return unpipelined.contains(load) && !kept.contains(load);
  }
  /// Whether a matmul takes `value` as an operand, converts aside.
  bool isOperand(Value value) const { return operands.contains(value); }
  /// Whether `value` is computed element by element from a matmul's result.
  bool followsMatmul(Value value) const { return results.contains(value); }
  /// Whether the pipeliner will pass this loaded value through shared memory
  /// anyway: on NVIDIA for any layout, on AMD only for a matmul operand's.
  bool isStaged(Value value) const { return staged.contains(value); }

  /// Whether the operand is a stored value that OptimizeEpilogue will look at.
  bool isEpilogueValue(OpOperand &operand) const;
  /// Whether OptimizeEpilogue will drop a convert that only this store uses,
  /// and store in `from` instead.
  bool bypassesConvert(OpOperand &operand, const Layout *from,
                       const Layout *to) const;

  /// The convert before `op` that OptimizeEpilogue may drop, or null.
  Operation *bypassedConvert(Operation *op, Layouts &layouts) const;

  /// If so, operand buffers occupy shared memory while the kernel's loops run.
  bool hasMatmul = false;
  /// Whether their layouts have yet to be chosen.
  bool matmulsArePlaceholders;
  /// The most shared memory that the pipeliner's buffers take, or will, at one
  /// time.
  uint64_t residentBytes = 0;

private:
  /// Returns the bytes that one stage buffers.
  uint64_t keepPipelinedLoads(ForOp loop, Layouts &layouts,
                              const ControlFlow &flow, const AxisInfo &axes);

  bool stagesEveryLoad, epilogueIsUpcoming;
  DenseSet<Operation *> kept, unpipelined;
  DenseSet<Value> operands, results, staged;
};

/// ReduceDataDuplication would pass a convert to a matmul's operand through a
/// buffer, which cannot hold booleans or pointers. This hides such a convert
/// behind a second one that the next canonicalizer removes.
void preventBuffer(Operation *convert, Layouts &layouts);

} // namespace triton_ext
