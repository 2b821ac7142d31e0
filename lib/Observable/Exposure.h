// An op's exposure is what the kernel's results can reveal of its layout. The
// op keeps that much of stock's layout, unless an analysis proves it harmless.
//
//   What can show                              Analysis
//   the combining tree of a reduce or scan     Trees.h, Analysis/Combiners.h
//   rounding, where it is compared or cancels  Rounding.h
//   facts that Triton believes without proof   Facts.h, Analysis/AxisInfo.h
//   which thread makes an access               Analysis/Distinctness.h, Order/
//   how often an effect runs                   Effects.h
//
// Exposures are found once, before Triton's passes run, and are stored as tags.
// Constraints.h applies them in our pass, and Check/Observable.cpp compares the
// result with stock's code.
#pragma once

#include "IR/Layouts.h"

#include <map>

namespace triton_ext {

/// Why an op must have exactly the layout that stock gives it.
enum class Pin {
  None,
  /// It is a reduce or scan whose combiner is not known.
  Tree,
  /// It is such a reduce, and threads may end up with different results.
  AsymmetricTree,
  /// It uses such a result, so its layout decides which thread's copy is read.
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
  /// The index bits along which Triton assumes without proof that elements are
  /// equal, and that an access is one aligned vector.
  Basis unprovedRuns = 0, unprovedVector = 0;
  /// The number of index bits of the tensor that those refer to.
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

/// The first op, other than an access, that needs the layout from stock's
/// RemoveLayoutConversions. With `treesOnly`, the first that keeps its tree.
Operation *findExposedComputation(ModuleOp module, const Exposures &exposures,
                                  bool treesOnly = false);

void writeExposures(const Exposures &exposures);
Exposures readExposures(ModuleOp module);
/// Nothing for an op that is not exposed.
std::optional<Exposure> readExposure(Operation *op);
Pin pinOf(Operation *op);
/// Whether `op` is tagged as a reduce or scan that rounds.
bool isRoundingReduce(Operation *op);

} // namespace triton_ext
