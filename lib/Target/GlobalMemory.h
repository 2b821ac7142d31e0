#pragma once

#include <cstdint>

namespace triton_ext {

/// The widest global-memory instruction, on every GPU.
constexpr int64_t kVectorBytes = 16;

} // namespace triton_ext
