// The resources that each of the solver's choices uses, and their cost at the
// current prices. A wrong estimate makes a kernel slower, never wrong.
#pragma once

#include "Cost/Prices.h"
#include "Cost/Registers.h"
#include "Cost/Work.h"

namespace triton_ext {

/// How a value that is computed in one layout gets to a user.
enum class Supply { Unchanged, Rematerialized, Converted };

/// A value, and those of its uses that need it in one layout.
struct Demand {
  Value value;
  const Layout *from, *to;
  SmallVector<const Use *, 2> uses;
  double frequency = 0;
};

class Costs {
public:
  /// Prices start from the kernel in the layouts that it has, without its
  /// converts.
  Costs(const Graph &graph, DenseSet<const Layout *> operandLayouts,
        Objective objective);

  double variable(const Variable &variable, Choice choice) {
    return prices.of(usageOf(variable, choice));
  }
  /// Rematerializing `value` and its backward slice in `layout`.
  double rematerialize(Value value, const Layout *layout) {
    return prices.of(rematerializing(value, layout));
  }
  double convert(Value value, const Layout *from, const Layout *to,
                 double frequency) {
    return prices.of(converting(value, from, to, frequency));
  }
  /// The cheaper of converting a value and, if allowed, rematerializing it.
  double supply(Value value, const Layout *from, const Layout *to,
                double frequency);
  /// Which of those that is.
  Supply howSupplied(Value value, const Layout *from, const Layout *to,
                     double frequency);
  /// How often a convert for `use` runs, at best.
  double frequencyOf(const Use &use);

  /// What is asked of each materialized value under `labels`. With
  /// `skipsBypassed`, not by the stores whose convert Triton will drop.
  std::vector<Demand> demandsOf(ArrayRef<unsigned> labels, bool skipsBypassed);
  /// The whole kernel, with these labels for its variables.
  ResourceUsage resourceUsageOf(ArrayRef<unsigned> labels);
  Prices pricesAt(const ResourceUsage &resources) const {
    return Prices(kernel.target, resources, objective);
  }

  const Objective objective;
  Work work;

private:
  Usage usageOf(const Variable &variable, Choice choice);
  Usage rematerializing(Value value, const Layout *layout);
  Usage converting(Value value, const Layout *from, const Layout *to,
                   double frequency);
  Usage throughPipeline(Value value, const Layout *from, const Layout *to,
                        double frequency, const Usage &direct);
  /// Of the ops that have no choice, and of the waits for loads.
  Usage fixedUsage();
  ResourceUsage resourceUsageWithoutConverts();

  Kernel &kernel;
  const Graph &graph;
  DenseSet<const Layout *> operandLayouts;

  DenseMap<std::pair<Value, const Layout *>, Usage> rematerializations;
  /// By the logarithm of the element size.
  DenseMap<std::pair<const Layout *, const Layout *>, Usage> conversions[4];
  Registers present;
  Usage fixed;

public:
  Prices prices;
};

} // namespace triton_ext
