// Tags are what we note of an op before Triton's passes run. They ride in its
// location, which every pass hands on to what it makes of the op and none
// decides by, so stock compiles a tagged module as it does any other.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

void setTag(Operation *op, StringRef name, Attribute value);
/// Null if there is none. An op that a pass made has those of its model.
Attribute tagOf(Operation *op, StringRef name);

/// For a new op that is not to pass for the one at `location`.
Location withoutTags(Location location);
/// Gives every location back as it was.
void eraseTags(ModuleOp module);

} // namespace triton_ext
