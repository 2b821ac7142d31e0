// Phase "analyse": what is known of a marked module before layouts are chosen.
#pragma once

#include "Analysis/Addresses.h"
#include "Observable/Constraints.h"
#include "Order/Ordering.h"
#include "Stock/Expectations.h"
#include "Stock/Needs.h"

namespace triton_ext {

/// What is known of stock's code.
struct FromStock {
  /// As `Ordering` takes it.
  ArrayRef<uint64_t> threadOrdered;
  /// The reduces and scans to which it gives the same tree.
  EquivalentReduces equivalentReduces;
  /// Whether the module is stock's, or is its own reference.
  bool isReference = false;
  /// Whether the module is stock's, and its reduces and scans must give bitwise
  /// the same results.
  bool keepsReductionOrder = false;
  /// Whether all of its ops keep their layouts.
  bool keepsLayouts = false;
};

struct Kernel {
  Kernel(ModuleOp module, Upcoming upcoming, const FromStock &stock)
      : module(module), target(Target::of(module)),
        layouts(module.getContext()), flow(module), axes(module, flow),
        addresses(module, flow),
        ordering(module, layouts, target, stock.threadOrdered),
        expectations(module, upcoming, target, layouts, flow, axes),
        constraints(module, flow, layouts,
                    stock.keepsReductionOrder || stock.keepsLayouts
                        ? EquivalentReduces()
                        : stock.equivalentReduces,
                    stock.isReference),
        keepsReductionOrder(stock.keepsReductionOrder) {
    if (stock.keepsReductionOrder || stock.keepsLayouts)
      asInStock = opsToKeep(module, layouts, stock.keepsLayouts);
  }

  /// Whether `op` keeps stock's layouts, unless those are miscompiled.
  bool staysAsInStock(Operation *op) const {
    return asInStock.contains(op) || constraints.isPinned(op);
  }
  /// Ops with one leader must get one layout.
  Operation *leaderOf(Operation *op) const {
    return constraints.leaderOf(ordering.leaderOf(op));
  }

  ModuleOp module;
  Target target;
  Layouts layouts;
  ControlFlow flow;
  AxisInfo axes;
  Addresses addresses;
  Ordering ordering;
  Expectations expectations;
  Constraints constraints;
  bool keepsReductionOrder;

private:
  DenseSet<Operation *> asInStock;
};

} // namespace triton_ext
