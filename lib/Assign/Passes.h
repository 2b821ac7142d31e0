#pragma once

#include "mlir/Pass/Pass.h"

namespace triton_ext {

/// `assign-layouts`: chooses every layout at once and rewrites the module.
std::unique_ptr<mlir::Pass> createAssignLayoutsPass();

/// `describe-layouts`: reports each function argument's linear layout.
std::unique_ptr<mlir::Pass> createDescribeLayoutsPass();

} // namespace triton_ext
