// Estimates what ops and converts cost in given layouts, times how often they
// run. A wrong estimate makes a kernel slower, never wrong.
#pragma once

#include "Analysis/Frequencies.h"
#include "Cost/OnChip.h"
#include "Cost/Pressure.h"
#include "Cost/Traffic.h"

namespace triton_ext {

/// How a value that is computed in one layout gets to a user.
enum class Supply { AsItIs, Rebuilt, Converted };

class Costs {
public:
  /// If `frugal`, shared memory outweighs time.
  Costs(Kernel &kernel, const Graph &graph,
        DenseSet<const Layout *> operandLayouts, bool frugal);

  double variable(const Variable &variable, Choice choice);
  /// Computing `value` and all that it depends on afresh in `layout`.
  double rebuild(Value value, const Layout *layout);
  double convert(Value value, const Layout *from, const Layout *to,
                 double frequency);
  /// The cheaper of converting a placed value and, if allowed, rebuilding it.
  double supply(Value value, const Layout *from, const Layout *to,
                double frequency);

  /// Which of those that is.
  Supply howSupplied(Value value, const Layout *from, const Layout *to,
                     double frequency);
  /// How often a convert for `use` runs, at best.
  double frequencyOf(const Use &use);

  /// Whether a gather is cheaper in the layouts that it has than in those that
  /// OptimizeThreadLocality would give it.
  bool gathersBestAsItStands(Operation *op);

  /// What an op of finished code costs in the layouts that it has. Matrix
  /// products count for nothing, nor do AMD's buffer accesses.
  double asItStands(Operation *op);

  Traffic presentTraffic(Operation *access);
  /// What `layout` needs beyond that.
  Traffic excessTraffic(Operation *access, const LinearLayout &layout);
  /// Makes excess traffic dearer, by a multiple of its price.
  void setSurcharge(double Traffic::*count, double surcharge);

  Frequencies frequencies;

private:
  double total(Price price, double frequency) const;
  Price op(Operation *op, Choice choice, bool isSource);
  Price access(Operation *op, const LinearLayout &layout);
  /// Holding the copies that `layout` makes.
  double registers(const Layout *layout, unsigned bytes) const;

  Kernel &kernel;
  const Graph &graph;

  CostTable table;
  OnChip onChip;
  Pressure pressure;
  DenseSet<const Layout *> operandLayouts;
  bool frugal;

  Traffic surcharges;
  DenseMap<Operation *, Traffic> presentTraffics;
  DenseMap<std::pair<Value, const Layout *>, double> rebuilds;
  /// By the logarithm of the element size.
  DenseMap<std::pair<const Layout *, const Layout *>, Price> conversions[4];
};

} // namespace triton_ext
