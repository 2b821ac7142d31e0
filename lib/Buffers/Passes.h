#pragma once

#include "mlir/Pass/Pass.h"

namespace triton_ext {

/// `purge-buffers`: removes the allocations that nothing reads.
std::unique_ptr<mlir::Pass> createPurgeBuffersPass();

/// `place-deallocs`: frees each shared buffer once, right after its last use.
std::unique_ptr<mlir::Pass> createPlaceDeallocsPass();

/// `write-probes`: reports a module whose allocation gives away the size of
/// each buffer and scratch area in this one.
std::unique_ptr<mlir::Pass> createWriteProbesPass();

/// `read-probes`: reports those sizes, once Triton has allocated the probes.
std::unique_ptr<mlir::Pass> createReadProbesPass();

/// `map-memory`: reports the place and lifetime of everything that Triton has
/// allocated, and whether any two of them collide.
std::unique_ptr<mlir::Pass> createMapMemoryPass();

} // namespace triton_ext
