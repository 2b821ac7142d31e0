// Phase "analyse": all that is known of a module before any layout is chosen.
//
// Takes:   a marked module, and which of Triton's passes have yet to run.
// Gives:   the analyses that every later phase reads.
// Mutates: nothing.
#pragma once

#include "Analysis/Addresses.h"
#include "Analysis/AxisInfo.h"
#include "Order/Ordering.h"
#include "Stock/Expectations.h"
#include "Stock/Needs.h"
#include "Target/Target.h"

namespace triton_ext {

/// What is known of stock's code.
struct FromStock {
  /// As `Ordering` takes it.
  ArrayRef<uint64_t> held;
  /// Whether the module is stock's, and its reduces and scans keep their bits.
  bool keepsOrder = false;
  /// Whether all of its ops keep their layouts.
  bool keepsLayouts = false;
};

struct Kernel {
  Kernel(ModuleOp module, Upcoming upcoming, FromStock stock)
      : module(module), target(Target::of(module)),
        layouts(module.getContext()), flow(module), axes(module, flow),
        addresses(module, flow), ordering(module, layouts, target, stock.held),
        expectations(module, upcoming, target, layouts, flow, axes),
        keepsOrder(stock.keepsOrder) {
    if (stock.keepsOrder || stock.keepsLayouts)
      asInStock = opsToKeep(module, layouts, stock.keepsLayouts);
  }

  ModuleOp module;
  Target target;
  Layouts layouts;
  ControlFlow flow;
  AxisInfo axes;
  Addresses addresses;
  Ordering ordering;
  Expectations expectations;
  bool keepsOrder;
  /// The ops that stay as stock has them, where that is right.
  DenseSet<Operation *> asInStock;
};

} // namespace triton_ext
