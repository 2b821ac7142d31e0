// What a cat, or a reshape that may reorder, does to the order of elements.
#pragma once

#include "IR/Layouts.h"

namespace triton_ext {

/// Whether the two move each element to the same place.
bool permuteAlike(Operation *a, Operation *b, Layouts &layouts);

/// Finds two reshapes whose results meet element by element, though they
/// permute differently, and returns the second. It looks at those that may
/// reorder, or else that `isSubject` picks; `excuses` may let a pair pass.
Operation *findMismatchedReshapes(
    ModuleOp module, Layouts &layouts,
    function_ref<bool(Operation *)> isSubject = nullptr,
    function_ref<bool(Operation *, Operation *)> excuses = nullptr);

/// Whether a reshape parts elements from those that they should meet, be these
/// another reshape's or a reduce's other operands, such as argmax's indices.
bool separatesKeysFromPayloads(ModuleOp module, Layouts &layouts);

} // namespace triton_ext
