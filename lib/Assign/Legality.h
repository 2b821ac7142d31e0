// Which layouts an op may take at all. Costs never overrule this.
#pragma once

#include "Graph/Graph.h"

namespace triton_ext {

/// Whether the host lowers `choice` correctly, and it adds no race.
bool isLegal(Kernel &kernel, const Variable &variable, Choice choice);

/// An upcast that no candidate of `graph` lowers correctly, or null.
Operation *findOpWithoutLayout(const Graph &graph);

} // namespace triton_ext
