// What a kernel can observe of an op's layout. Each op keeps stock's choice as
// far as it is exposed; only an analysis sets it free.
//
//   What can show                              Analysis
//   the combining tree of a reduce or scan     Trees.h, Analysis/Combiners.h
//   rounding, where it is compared or cancels  Rounding.h
//   facts that Triton believes without proof   Facts.h, Analysis/AxisInfo.h
//   which thread makes an access               Analysis/Distinctness.h, Order/
//   how often an effect runs                   Effects.h
//
// Exposures are found once, before Triton's passes obscure the kernel, and are
// kept as tags. Constraints.h holds the pass to them, and Check/Observable.cpp
// compares its result with stock's code.
#pragma once

#include "IR/Layouts.h"

#include <map>

namespace triton_ext {

/// Why an op must have the very layout that stock gives it.
enum class Pin {
  None,
  /// It is a reduce or scan whose combiner is not known.
  Tree,
  /// It is such a reduce, and threads may end up with different results.
  AsymmetricTree,
  /// It takes the result of one, so its layout decides whose copy counts.
  Copies,
  /// It is a write whose elements may share an address.
  Collision,
  /// It is unrepeatable.
  Effect,
};

struct Exposure {
  /// From 1. Equal for the ops that two compilations make of one op.
  uint64_t id = 0;
  Pin pin = Pin::None;
  /// Whether it is a reduce or scan that rounds, and whether that is all that
  /// its loop adds to an accumulator.
  bool rounds = false, isSoleTerm = false;
  /// Whether it adds a product that other ops see rounded.
  bool sharesProduct = false;
  /// The bits of an index along which Triton, without proof, takes elements to
  /// be equal, and an access's to be one vector.
  Basis unprovedRuns = 0, unprovedVector = 0;
  /// The number of elements that those are for, in bits.
  unsigned size = 0;
  /// Empty unless it keeps its tree.
  std::string whyUnknown;

  bool keepsTree() const {
    return pin == Pin::Tree || pin == Pin::AsymmetricTree;
  }
  bool isExposed() const {
    return pin != Pin::None || rounds || sharesProduct || unprovedRuns ||
           unprovedVector;
  }
};

using Exposures = DenseMap<Operation *, Exposure>;

/// The ops that a compilation has made of each exposed op, by its id, in the
/// order in which they are written.
using OpsById = std::map<uint64_t, SmallVector<Operation *, 1>>;
OpsById groupById(ModuleOp module, const Exposures &exposures);

/// The layout in which `op` does its work; null for an op on scalars.
const Layout *workingLayoutOf(Operation *op, Layouts &layouts);

/// The first op that is no access and must have stock's layout, which only
/// stock's own pass can tell. With `treesOnly`, the first that keeps its tree.
Operation *findExposedComputation(ModuleOp module, const Exposures &exposures,
                                  bool treesOnly = false);

void writeExposures(const Exposures &exposures);
Exposures readExposures(ModuleOp module);
/// Nothing for an op that is not exposed.
std::optional<Exposure> readExposure(Operation *op);

} // namespace triton_ext
