// What the exposures of a module leave for the pass to choose.
#pragma once

#include "Observable/Rounding.h"

namespace triton_ext {

class Constraints {
public:
  /// `isReference` says that the module has stock's layouts, or stands in for
  /// them. Without that only its accesses have, since Coalesce chose those.
  Constraints(ModuleOp module, const ControlFlow &flow, Layouts &layouts,
              const EquivalentReduces &equivalent, bool isReference);

  /// Whether `op` keeps its layouts, unless they lower wrongly.
  bool isPinned(Operation *op) const { return pinned.contains(op); }
  bool keepsTree(Operation *op) const {
    return exposures.lookup(op).keepsTree();
  }
  /// Twins with one leader must get one layout.
  Operation *leaderOf(Operation *op) const { return leaders.lookup_or(op, op); }
  /// Whether `op` may be computed again in whatever layout needs it.
  bool mayCopy(Operation *op) const { return !exposures.contains(op); }
  /// Whether `op` relies on unproved facts no further in `layout` than it does.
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
