// The resources for one execution of an op that moves data within a block: a
// convert, reduce, scan, gather or access to a buffer.
#pragma once

#include "Cost/Usage.h"
#include "Graph/Kernel.h"
#include "Lowering/Banks.h"
#include "Lowering/Instructions.h"

namespace triton_ext {

class OnChip {
public:
  explicit OnChip(const Kernel &kernel)
      : kernel(kernel), gpu(*kernel.target.gpu) {}

  Usage conversion(const Layout *from, const Layout *to, unsigned bytes) const;
  Usage reduce(Operation *op, const LinearLayout &layout) const;
  Usage scan(Operation *op, const LinearLayout &layout) const;
  /// What Triton adds to a reverse scan. `mirror-scans` does without that in
  /// any layout.
  Usage flips(Operation *op, const LinearLayout &layout) const;
  Usage gather(Operation *op, const LinearLayout &source,
               const LinearLayout &indices) const;
  /// A gather of `op`'s elements that takes this many shuffles.
  Usage shuffledGather(Operation *op, double shuffles) const;
  /// Reading or writing all of a buffer.
  Usage bufferTraffic(const Layout *layout, unsigned bytes,
                      BufferLayout buffer) const;
  Usage sharedTraffic(const LinearLayout &layout, unsigned bytes,
                      unsigned vector, unsigned conflicts = 1) const;
  /// With the wait for the access to shared memory that it guards.
  Usage barrier() const;
  /// A pure op, for one element.
  Usage element(Operation *op) const;
  Usage issued(InstructionMix mix) const;

private:
  struct Combiner;

  /// The same as `barrier`, within a warp.
  Usage warpSync() const;
  /// Moving 32 bits between lanes.
  Usage shuffle() const;
  /// `steps` across lanes, one after another, for each of `chains` values.
  Usage acrossLanes(const Combiner &combiner, double chains, unsigned steps,
                    bool isReduce) const;

  const Kernel &kernel;
  const Gpu &gpu;
};

} // namespace triton_ext
