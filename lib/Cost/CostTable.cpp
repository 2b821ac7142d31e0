#include "Cost/CostTable.h"

#include "IR/Ops.h"
#include "Lowering/Instructions.h"

namespace triton_ext {

// Each figure has one of four sources (docs/performance.md):
//   timed    by regression on an H100's times for pairs of layouts, and rounded
//   rate     follows from the unit's throughput
//   counted  instructions in the machine code that Triton 3.8 emits
//   fitted   by reading the machine code of the kernels that came out worst

/// Ampere to Blackwell. A slot is a quarter of an SM's cycle.
static constexpr CostTable kNvidia = {
    .arithmetic = 1.25,     // rate, and a quarter more for operand moves
    .special = 8,           // timed
    .roundToBf16 = 1,       // counted
    .barrier = 32,          // timed
    .matmulBarrier = 80,    // timed
    .loneBarrier = 48,      // timed
    .warpSync = 8,          // timed
    .shuffle = 5,           // timed
    .laneStep = 12,         // timed
    .sharedInstruction = 6, // timed
    .sharedRow = 4,         // rate: 32 banks of 4 bytes a cycle
    .bankConflict = 12,     // timed
    .sharedSetup = 16,      // timed
    .loadInstruction = 20,  // timed
    .loadLine = 6,          // timed
    .loadSector = 1,        // rate: 128 bytes a cycle from the first cache
    .storeInstruction = 28, // timed
    .storeLine = 20,        // timed
    .storeSector = 16,      // timed
    .fence = 400,           // fitted
    .scratchKibibyte = 6,   // timed
    .extraRegister = 2,     // timed
    .spilledRegister = 8,   // rate: 128 bytes out and in again
};

/// Up to gfx942. A slot is half a compute unit's cycle.
static constexpr CostTable kCdna3 = {
    .arithmetic = 2,        // rate: four 16-lane SIMDs
    .special = 8,           // counted: a handful of instructions
    .roundToBf16 = 5,       // counted: there is no instruction for it
    .barrier = 80,          // fitted
    .matmulBarrier = 160,   // fitted
    .loneBarrier = 12,      // counted: none is emitted, so as warpSync
    .warpSync = 12,         // fitted
    .shuffle = 6,           // fitted
    .laneStep = 4,          // counted: a DPP move and its wait state
    .sharedInstruction = 5, // fitted
    .sharedRow = 2,         // rate: a row of banks a cycle
    .bankConflict = 2,      // rate: the same
    .sharedSetup = 40,      // counted: some 20 instructions
    .loadInstruction = 20,  // fitted
    .loadLine = 1.5,        // fitted
    .loadSector = 0.5,      // rate: 128 bytes a cycle from the first cache
    .storeInstruction = 20, // fitted
    .storeLine = 1.5,       // fitted
    .storeSector = 2,       // fitted
    .fence = 200,           // fitted: as many cycles as NVIDIA's
    .scratchKibibyte = 3,   // fitted
    .extraRegister = 1,     // fitted
    .spilledRegister = 8,   // rate: 256 bytes out and in again
};

/// gfx950.
static constexpr CostTable kCdna4 = [] {
  CostTable table = kCdna3;
  table.roundToBf16 = 1; // counted
  return table;
}();

/// gfx10 and later. A wave has half the lanes and takes half the time, so what
/// is paid per wave halves and what is paid per byte stays.
static constexpr CostTable kRdna = [] {
  CostTable table = kCdna3;
  for (auto perWave :
       {&CostTable::arithmetic, &CostTable::barrier, &CostTable::matmulBarrier,
        &CostTable::loneBarrier, &CostTable::warpSync, &CostTable::shuffle,
        &CostTable::laneStep, &CostTable::sharedInstruction,
        &CostTable::sharedSetup, &CostTable::loadInstruction,
        &CostTable::storeInstruction, &CostTable::special,
        &CostTable::extraRegister, &CostTable::spilledRegister})
    table.*perWave /= 2; // rate: two 32-lane SIMDs
  return table;
}();

const CostTable &CostTable::of(const Target &target) {
  if (target.vendor == Target::Nvidia)
    return kNvidia;
  if (!target.arch.starts_with("gfx9"))
    return kRdna;
  return target.arch == "gfx950" ? kCdna4 : kCdna3;
}

double CostTable::perElement(Operation *op) const {
  double instruction = infoOf(op).cost == CostClass::Special
                           ? special / kSpecialInstructions
                           : arithmetic;
  return instruction * instructionsPerElement(op) +
         (roundsToBf16(op) ? arithmetic * (roundToBf16 - 1) : 0);
}

} // namespace triton_ext
