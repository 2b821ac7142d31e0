// Which layouts an op may take at all. Costs never overrule this.
#pragma once

#include "Graph/Graph.h"

namespace triton_ext {

/// Triton upcasts this many of a thread's bytes at once.
constexpr unsigned kUpcastGroup = 4;

/// Whether `op` must keep the layouts that it came with.
bool isPinned(Kernel &kernel, Operation *op);

/// Whether loops and branches must all spell equal layouts alike. AMD's
/// lowering left a cast unresolved where one value reached branches in two
/// spellings.
bool mergesNeedOneSpelling(const Target &target);

/// Whether `value` is the result of a cat, converts aside.
bool comesFromCat(Value value);

/// The merges that must keep their layout.
DenseSet<const Merge *> pinnedMerges(Kernel &kernel);

/// Whether the host lowers `choice` correctly, and it adds no race.
bool isLegal(Kernel &kernel, const Variable &variable, Choice choice);

/// An upcast that no candidate of `graph` lowers correctly, or null.
Operation *findOpWithoutLayout(const Graph &graph);

} // namespace triton_ext
