#pragma once

#include "mlir/Pass/Pass.h"

namespace triton_ext {

/// `list-held-accesses`: reports those that a marked module orders by their
/// threads alone, in the form that `assign-layouts` takes.
std::unique_ptr<mlir::Pass> createListHeldAccessesPass();

/// `list-barriers`: reports where we expect the lowering to put barriers, so
/// that this can be compared with what it does.
std::unique_ptr<mlir::Pass> createListBarriersPass();

} // namespace triton_ext
