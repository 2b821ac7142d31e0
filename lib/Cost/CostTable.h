// The prices of the cost model, one table per GPU family.
//
// The unit is an issue slot: what one warp's one arithmetic instruction takes.
#pragma once

#include "Target/Target.h"

namespace triton_ext {

struct CostTable {
  /// One arithmetic instruction of an elementwise op or a combiner.
  double arithmetic;
  /// A division, root or exponential of floats.
  double special;
  /// How many arithmetic instructions round a float to bf16.
  double roundToBf16;
  /// A block-wide barrier, with the shared-memory latency that it exposes.
  double barrier;
  /// The same in a matmul, whose few resident blocks hide less of the wait.
  double matmulBarrier;
  /// The same in a block of one warp, which waits only for its own accesses.
  double loneBarrier;
  /// Waiting for data from other lanes of the same warp.
  double warpSync;
  /// Moving 32 bits between lanes.
  double shuffle;
  /// One step across lanes in a reduce or scan.
  double laneStep;
  /// One shared-memory instruction, and each 128 bytes that it moves.
  double sharedInstruction, sharedRow;
  /// Each further pass over the banks that a conflict takes.
  double bankConflict;
  /// Working out a thread's shared-memory addresses, once per op.
  double sharedSetup;
  /// One global instruction, each cache line and each 32-byte sector it
  /// touches.
  double loadInstruction, loadLine, loadSector;
  double storeInstruction, storeLine, storeSector;
  /// What each instruction of an atomic waits, if it acquires or releases.
  double fence;

  /// What a kibibyte of scratch memory costs in occupancy.
  double scratchKibibyte;
  /// What a register costs in occupancy, past those that the tile needs anyway.
  double extraRegister;
  /// Storing and reloading one that the thread has no room for.
  double spilledRegister;

  /// What a pure op costs for one element.
  double perElement(Operation *op) const;

  static const CostTable &of(const Target &target);
};

} // namespace triton_ext
