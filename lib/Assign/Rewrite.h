// Gives each op the layouts chosen for it. Nothing here decides anything but
// where a convert stands.
#pragma once

#include "Cost/Costs.h"

namespace triton_ext {

/// `labels[i]` picks one of the choices of variable i. Leaves dead ops behind.
void rewrite(Kernel &kernel, const Graph &graph, Costs &costs,
             ArrayRef<unsigned> labels);

} // namespace triton_ext
