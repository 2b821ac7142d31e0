// What Triton's allocation passes leave on a module.
//
// They record offsets but no sizes, and the size of an op's scratch depends on
// the release and the vendor. So we have Triton allocate probes. A probe is a
// function with a copy of one op, and whatever is allocated right behind that
// op starts at its size.
#pragma once

#include "IR/Memory.h"

namespace triton_ext {

/// Tensor memory is 128 rows of 32-bit columns, handed out in halves.
constexpr unsigned kTensorRows = 128;

struct Extent {
  /// In bytes of shared memory, or in columns of tensor memory.
  uint64_t size = 0;
  unsigned rows = 0;
};

struct Place {
  Space space;
  /// One for each piece of a partitioned buffer.
  SmallVector<uint64_t, 1> offsets;
  unsigned firstRow = 0;
};

/// Nothing for an op that was given no memory.
std::optional<Place> placeOf(Operation *op);
/// Bytes or columns in all; nothing before the allocation has run.
std::optional<uint64_t> allocatedTotal(ModuleOp module, Space space);
/// The bytes in which a warp-specialized function tells its warps what to run.
uint64_t dispatchBytes(Operation *function);

/// A generous estimate of what Triton will allocate for finished code: every
/// buffer at once, with the largest scratch, and room for padding.
uint64_t sharedBytesBound(ModuleOp module);

/// The ops of `module` whose size only a probe can tell.
std::vector<Operation *> opsToProbe(ModuleOp module);
/// A module with one probe for each of them, in the same order.
OwningOpRef<ModuleOp> createProbes(ModuleOp module);
/// The size of a probe's op, once Triton has allocated the probes.
Extent readProbe(Operation *probe);

} // namespace triton_ext
