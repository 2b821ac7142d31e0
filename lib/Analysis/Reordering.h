// What a cat, or a reshape that may reorder, does to the order of elements.
#pragma once

#include "IR/Layouts.h"

namespace triton_ext {

/// Whether the two move each element to the same place.
bool permuteAlike(Operation *a, Operation *b, Layouts &layouts);

/// Finds two reshapes that permute differently, although an op combines their
/// results element by element, and returns the second. It looks at those that
/// `isSubject` picks, by default those that may reorder. `excuses` may let a
/// pair pass.
Operation *findMismatchedReshapes(
    ModuleOp module, Layouts &layouts,
    function_ref<bool(Operation *)> isSubject = nullptr,
    function_ref<bool(Operation *, Operation *)> excuses = nullptr);

/// Whether a reshape permutes a tensor differently from one that it is combined
/// with: another reshape, or a reduce's other operand, such as argmax's
/// indices.
bool separatesKeysFromPayloads(ModuleOp module, Layouts &layouts);

} // namespace triton_ext
