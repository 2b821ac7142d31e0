// The constraints that a module's exposures put on its layouts.
#pragma once

#include "Observable/Rounding.h"

namespace triton_ext {

class Constraints {
public:
  /// `isReference` says that the module has stock's layouts, or is its own
  /// reference. Otherwise only its accesses have them, from Coalesce.
  Constraints(ModuleOp module, const ControlFlow &flow, Layouts &layouts,
              const EquivalentReduces &equivalent, bool isReference);

  /// Whether `op` keeps its layouts, unless they lower wrongly.
  bool isPinned(Operation *op) const { return pinned.contains(op); }
  bool keepsTree(Operation *op) const {
    return exposures.lookup(op).keepsTree();
  }
  /// Equivalent reduces with one leader must get one layout.
  Operation *leaderOf(Operation *op) const { return leaders.lookup_or(op, op); }
  /// Whether `op` may be rematerialized in any layout.
  bool mayCopy(Operation *op) const { return !exposures.contains(op); }
  /// Whether `op` relies on no more unproved facts in `layout` than it does
  /// now.
  bool allows(Operation *op, const Layout *layout) const;

  Exposures exposures;

private:
  void pinCopies(ModuleOp module, const ControlFlow &flow);
  void tie(ArrayRef<Operation *> equivalent, bool isReference);

  Layouts &layouts;
  DenseSet<Operation *> pinned;
  DenseMap<Operation *, Operation *> leaders;
};

} // namespace triton_ext
