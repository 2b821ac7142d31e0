// Every constant of the cost model that is common to all GPUs, with its source.
// Target/Gpus has each GPU's own figures, and Lowering/Instructions.cpp the
// instructions of single ops.
//
// "Tuned" means estimated from timings on an H100, from GPGPU-Sim and from the
// machine code of real kernels, all at once. No measurement isolates such a
// constant, and none was checked against a clock on an AMD GPU.
#pragma once

#include "Cost/Usage.h"
#include "Lowering/Instructions.h"

namespace triton_ext::model {

// Instructions.

/// An access, with its address, its predicate and the value of masked elements.
/// Tuned.
constexpr double kAccessInstructions = 7;
/// The share of the sums in index arithmetic that do not become immediate
/// offsets. Tuned.
constexpr double kUnfoldedShare = 0.35;
/// A loop's increment, comparison and branch. Counted in ptxas's output.
constexpr InstructionMix kLoopStep{.all = 3, .halfRate = 2};
/// For each element that an upcast gives. Estimated as a shift and a product.
constexpr double kUpcastInstructions = 2;
/// For each byte that goes into a word or comes out of one. Tuned.
constexpr double kPackingInstructions = 1.5;

// Moves within a block. Each includes getting its operands in place.

/// Working out a thread's addresses in shared memory, once for each op. Tuned.
constexpr Usage kSharedSetup{.instructions = 12, .waits = 32};
/// One access to shared memory, and the cycles between two. Tuned.
constexpr Usage kSharedAccess{.instructions = 2, .wavefronts = 1};
constexpr double kSharedAccessGap = 3;
/// One shuffle, and working out which lane a convert's read from. Tuned.
constexpr Usage kShuffle{.instructions = 2.5, .waits = 4};
constexpr double kShuffleSetup = 6;
/// One barrier. Tuned.
constexpr Usage kBarrier{.instructions = 6, .barriers = 1};
/// A barrier's latency over that of a lone warp's, since it waits for the
/// slowest. Tuned.
constexpr double kBarrierSkew = 1.5;
/// A cluster's barrier, in block barriers. A guess, with no timing behind it.
constexpr double kClusterBarriers = 16;
/// The share of warp-local converts that follow another use of the scratch, and
/// so take a barrier. Tuned.
constexpr double kScratchReuseShare = 0.5;
/// The lanes at the busiest bank, if each picks one at random. The expected
/// maximum of 32 balls in 32 bins is 3.5.
constexpr unsigned kRandomConflicts = 3;

// Caches and DRAM.

/// The share of repeated reads of a sector that miss L1. Tuned.
constexpr double kRefetchedShare = 0.2;
/// How much slower L1 writes than it reads. Estimated from a path to L2 of half
/// its width.
constexpr double kWriteSlowdown = 2;
/// The passes of L2 over a sector that is written in part. Estimated as a read
/// and a write.
constexpr double kMergingPasses = 2;
/// The bytes that a thread may read and still find in L2 when it reads them
/// again; at twice as many it finds none. Estimated from an H100, where 132 x
/// 2,048 threads share two partitions of 25 MB.
constexpr double kCachedBytesPerThread = 92;
/// Lanes this many bytes apart use fewer cache sets and channels each time that
/// their gap doubles, which adds a penalty. That for a guessed stride is
/// larger, since the real one may be small. Tuned.
constexpr uint64_t kFarApart = 1024;
constexpr double kGapPenalty = 0.03, kGuessedGapPenalty = 0.1;
/// DRAM is slower by this share each time that warps halve a cache line. Tuned.
constexpr double kSplitPenalty = 0.1;
/// And by this one for each of the first gaps in what an instruction reaches,
/// since it then opens more DRAM rows. Tuned.
constexpr double kScatterPenalty = 0.03;
constexpr unsigned kMaxScatters = 2;

// Latencies.

/// The cycles to start a block, and between two accesses of one warp. Tuned.
constexpr double kStart = 300, kAccessGap = 26;
/// Of a warp's instructions, the share that need the result of the last. Tuned.
constexpr double kDependentShare = 0.4;
/// The latency of a load that other blocks may have brought into L2, as a share
/// of DRAM's. On an H100 that is the mean of L2's and DRAM's.
constexpr double kSharedLoadLatency = 0.7;
/// LLVM unrolls a loop in full up to about this many operations, and ptxas then
/// starts up to this many of its loads together. Both are estimated from
/// the machine code of 40 of inductor's reduction loops for cuda:90.
constexpr double kUnrolledOperations = 1000, kUnrolledLoadsInFlight = 4;
/// The share of a spill's reload latency that nothing hides. Tuned.
constexpr double kReloadShare = 0.25;
/// Blocks that start together also stall together, which exposes this share of
/// a warp's latencies in each wave. Tuned.
constexpr double kLockstepShare = 0.3;
/// The share of the multiprocessors that a grid of one wave keeps busy. It is
/// the mean if every size of grid is as likely.
constexpr double kBusyInOneWave = 0.5;

// Registers. docs/cost-model.md compares the estimate with real counts.

/// For pointers, counters and the temporaries of one element. Tuned.
constexpr double kScalarRegisters = 16;
/// Booleans have registers of their own, and many indices are rematerialized,
/// so only these shares of them count. Tuned.
constexpr double kPredicateShare = 0.1, kIndexShare = 0.5;
/// Code that needs this share of the estimated peak may be the real peak. That
/// is a little more than the estimate's median error.
constexpr double kTightShare = 0.75;

// The solver's prices. These are choices, and describe no hardware.

/// Occupancy changes in steps, so a register's price is a mean over this many.
constexpr double kRegisterStep = 32;
/// In issue slots. Of two choices with equal occupancy, the smaller leaves room
/// for what Triton adds later, and a larger L1.
constexpr double kKibibyte = 1;
/// What one wave weighs in the mean when the full GPU comes first.
constexpr double kTieBreakingShare = 0.03;
/// A convert that emits nothing still hides patterns from later passes.
constexpr Usage kNoOpConvert{.instructions = 0.05};
/// Negligible, but it moves such a convert to the smallest tensor.
constexpr double kRenamedRegister = 0.001;

} // namespace triton_ext::model
