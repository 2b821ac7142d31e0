// How reports name ops and layouts.
#pragma once

#include "IR/Layouts.h"

namespace triton_ext {

/// `text` with any bytes that are not UTF-8 replaced.
llvm::json::Value toJson(StringRef text);
/// The innermost source position that is not in Triton's or torch's own
/// library.
llvm::json::Value toJson(Location location);
/// The op's name and source position.
llvm::json::Object toJson(Operation *op);
/// The layout's bases as coordinates; null for one that we do not model.
llvm::json::Value basesToJson(const Layout *layout);
/// The layout's encoding and bases.
llvm::json::Object toJson(const Layout *layout, const Layouts &layouts);

} // namespace triton_ext
