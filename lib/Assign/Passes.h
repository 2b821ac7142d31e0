#pragma once

#include "mlir/Pass/Pass.h"

namespace triton_ext {

/// `assign-layouts`: chooses every layout at once and rewrites the module.
std::unique_ptr<mlir::Pass> createAssignLayoutsPass();

/// `describe-layouts`: reports each function argument's linear layout.
std::unique_ptr<mlir::Pass> createDescribeLayoutsPass();

/// `describe-ops`: reports how the ops that it is given by name are treated.
std::unique_ptr<mlir::Pass> createDescribeOpsPass();

/// `list-converts`: reports the converts and buffer loads that a module has.
std::unique_ptr<mlir::Pass> createListConvertsPass();

} // namespace triton_ext
