// Triton acts on facts about indices that may be false, and which elements then
// go wrong depends on the layout. So our layouts must rely on an unproved fact
// no more than stock's do. Corrections.h retracts those that are visibly false.
#pragma once

#include "Analysis/AxisInfo.h"
#include "Observable/Exposure.h"

namespace triton_ext {

void noteUnprovedFacts(const AxisInfo &believed, const AxisInfo &proved,
                       Operation *op, Exposure &exposure);
/// Whether `op` is tagged with a correction, or with a fact without proof.
bool reliesOnUnprovedFact(Operation *op);

/// The bits of an index along which an op in `layout` acts on unproved facts.
struct Reliance {
  Reliance(const Exposure &exposure, const Layout *layout);

  bool isWithin(const Reliance &other) const {
    return !(runs & ~other.runs) && !(vector & ~other.vector);
  }
  bool isNone() const { return !runs && !vector; }
  auto operator<=>(const Reliance &) const = default;

  Basis runs = 0, vector = 0;
};

} // namespace triton_ext
