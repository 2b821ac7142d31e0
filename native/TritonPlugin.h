// What Triton's plugin loader expects from tritonGetPluginInfo, in version 2 of
// its interface. Declared here because Triton's wheels before 3.9 ship no
// headers.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace mlir {
class PassManager;
}

namespace triton_ext {

constexpr uint32_t kPluginInterfaceVersion = 2;

struct OfferedPass {
  /// Its name in Python's `passes.plugin`.
  const char *name;
  const char *version;
  void (*add)(mlir::PassManager *, const std::vector<std::string> &options);
  /// Makes the pass known to triton-opt.
  void (*enlist)();
};

struct PluginInfo {
  uint32_t interfaceVersion;
  const char *name;
  const char *version;
  const OfferedPass *passes;
  size_t passCount;
  const void *dialects;
  size_t dialectCount;
  const void *ops;
  size_t opCount;
  const char *tritonVersion;
};

} // namespace triton_ext
