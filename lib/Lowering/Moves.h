// How reports describe a value that moves from one layout to another.
#pragma once

#include "IR/Layouts.h"
#include "Lowering/Conversion.h"

namespace triton_ext {

/// Nothing if we do not model one of the layouts.
std::optional<Conversion::Kind> loweringOf(Value value, const Layout *from,
                                           const Layout *to);
/// `from` is null for a value that is read from a buffer.
llvm::json::Object describeMove(Value value, const Layout *from,
                                const Layout *to, const Layouts &layouts);
/// The op that has `value` as a result or an argument.
Operation *originOf(Value value);

} // namespace triton_ext
