// Everything that is known about a module before any layout is chosen.
#pragma once

#include "Analysis/AxisInfo.h"
#include "Assign/Expectations.h"
#include "Assign/Ordering.h"
#include "IR/Target.h"

namespace triton_ext {

struct Kernel {
  Kernel(ModuleOp module, Upcoming upcoming)
      : module(module), target(Target::of(module)),
        layouts(module.getContext()), flow(module), axes(module, flow),
        addresses(module, flow), ordering(module, layouts, flow),
        expectations(module, upcoming, target, layouts, flow, axes) {}

  ModuleOp module;
  Target target;
  Layouts layouts;
  ControlFlow flow;
  AxisInfo axes;
  Addresses addresses;
  Ordering ordering;
  Expectations expectations;
};

} // namespace triton_ext
