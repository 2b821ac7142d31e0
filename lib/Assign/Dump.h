// Writes out what a phase has found, for whoever debugs a choice of layouts.
// docs/contributing.md reads an example. Nothing mutates.
#pragma once

#include "Cost/Costs.h"
#include "Solver/Solver.h"

namespace triton_ext {

class Dump {
public:
  /// Writes the `phases` that are named, or "all". It refuses other names.
  explicit Dump(ArrayRef<std::string> phases);

  void analysis(Kernel &kernel);
  void variables(const Graph &graph);
  void candidates(const Graph &graph);
  void ownCosts(const Graph &graph, Costs &costs);
  /// Solves again with each candidate forced, to show by how much it loses.
  void winners(const Graph &graph, Costs &costs, const Problem &problem,
               const Solution &solution);
  void converts(Kernel &kernel);

  /// All that was written, and what each layout's name stands for.
  std::string finish(const Layouts &layouts);

private:
  /// Writes the heading, if the phase is wanted.
  bool begin(StringRef phase);
  /// Writes a heading for each variable and a line for each of its choices,
  /// which `rest` ends.
  void eachChoice(const Graph &graph,
                  function_ref<void(unsigned, unsigned)> rest);
  std::string nameOf(const Layout *layout);

  ArrayRef<std::string> phases;
  std::string text;
  llvm::raw_string_ostream os{text};
  SetVector<const Encoding *> named;
};

} // namespace triton_ext
