// How long a warp waits for its loads.
#pragma once

#include "Cost/Registers.h"
#include "Cost/Usage.h"

namespace triton_ext {

/// Loads that start together cost one round trip to memory. Another starts if
/// an address comes from a load, or if a synchronization point or a write needs
/// a load's result and so delays the loads after it.
Usage loadStalls(const Kernel &kernel, Frequencies &frequencies,
                 LayoutOf layoutOf);

} // namespace triton_ext
