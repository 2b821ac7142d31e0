// Estimates how often code runs per run of the kernel.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// The trip count that is assumed for unknown bounds.
constexpr double kUsualTripCount = 8;

/// Marks the branch between a kernel's fast version and its other one. Only the
/// fast one is taken to run.
constexpr StringLiteral kVersionsAttribute = "triton_ext.versions";

/// For a loop with unknown bounds that does a part of another's iterations.
void expectTripCount(Operation *loop, double count);
/// For an `scf.if` of which it is known how often its first region runs.
void expectTakenShare(Operation *branch, double share);

class Frequencies {
public:
  double of(Block *block);

private:
  DenseMap<Block *, double> known;
};

} // namespace triton_ext
