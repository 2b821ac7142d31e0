// Prices one run of what moves data within a block, by how Triton lowers it:
// converts, reduces, scans and the accesses to buffers.
#pragma once

#include "Cost/CostTable.h"
#include "Graph/Kernel.h"
#include "Lowering/Banks.h"

namespace triton_ext {

/// What each run costs, and the shared memory that it needs meanwhile.
struct Price {
  double perRun = 0;
  uint64_t scratchBytes = 0;
  bool holdsOperand = false;
  /// What does not depend on how often it runs.
  double once = 0;
};

/// How many registers an element takes.
inline unsigned wordsIn(unsigned bytes) { return (bytes + 3) / 4; }

class OnChip {
public:
  OnChip(const Kernel &kernel, const CostTable &table)
      : kernel(kernel), table(table) {}

  Price conversion(const Layout *from, const Layout *to, unsigned bytes) const;
  Price reduce(Operation *op, const LinearLayout &layout) const;
  Price scan(Operation *op, const LinearLayout &layout) const;
  Price gather(Operation *op, const LinearLayout &source,
               const LinearLayout &indices) const;
  /// A gather of `op`'s elements that takes this many shuffles.
  Price shuffledGather(Operation *op, double shuffles) const;
  /// Reading or writing all of a buffer.
  double bufferTraffic(const Layout *layout, unsigned bytes,
                       BufferLayout buffer) const;
  double sharedTraffic(const LinearLayout &layout, unsigned bytes,
                       unsigned vector, unsigned conflicts = 1) const;

private:
  const Kernel &kernel;
  const CostTable &table;
};

} // namespace triton_ext
