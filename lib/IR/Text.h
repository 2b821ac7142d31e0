// Reads and writes generic-form TTGIR, with Triton's dialects unregistered.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// Parses and validates a module, or refuses it.
OwningOpRef<ModuleOp> parseModule(StringRef text, MLIRContext &context,
                                  Stage stage = Stage::Ttgir);

std::string printModule(ModuleOp module);

} // namespace triton_ext
