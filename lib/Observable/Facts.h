// Triton acts on facts about indices that may be false, and which elements then
// go wrong depends on the layout. So a fact without proof is used no further
// than stock uses it. Where the kernel itself shows how it can be false, a hint
// puts the proved fact in its place, which corrects stock's fault too.
#pragma once

#include "Analysis/AxisInfo.h"
#include "Observable/Exposure.h"

namespace triton_ext {

struct Facts {
  const AxisInfo &believed, &proved;
  const Signs &signs;
};

/// The hints that each op is to get.
using Corrections = DenseMap<Operation *, DictionaryAttr>;

/// Corrects `axes`, which Triton believes of `value`, and notes how.
void correctFacts(const Facts &facts, Value value, AxisInfo::Axes &axes,
                  Corrections &corrections);
/// Keeps them as tags, which change nothing of stock's code.
void writeCorrections(const Corrections &corrections);
/// Gives ops the hints that their tags hold.
void applyCorrections(ModuleOp module);

void noteUnprovedFacts(const Facts &facts, Operation *op, Exposure &exposure);
/// Whether `op` is tagged with a correction, or with a fact without proof.
bool restsOnUnprovedFact(Operation *op);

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
