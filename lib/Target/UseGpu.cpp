// Puts measured speeds in place of those in the target's file.

#include "Target/Target.h"

namespace triton_ext {
namespace {

/// Wide enough for any GPU, and narrow enough that no time overflows.
constexpr double kLeast = 1e-3, kMost = 1e6;

llvm::json::Object toJson(const Gpu &gpu, ArrayRef<Gpu::Figure> figures) {
  llvm::json::Object values;
  for (auto [key, member] : figures)
    values[key] = gpu.*member;
  return values;
}

void setSpeed(Gpu &gpu, StringRef entry) {
  auto [key, text] = entry.split(':');
  ArrayRef<Gpu::Figure> speeds = Gpu::speeds();
  const Gpu::Figure *figure =
      llvm::find_if(speeds, [&](auto &known) { return known.first == key; });
  if (figure == speeds.end())
    refuse("no rate or latency is called '" + key + "'");
  double value;
  if (text.getAsDouble(value) || !(kLeast <= value && value <= kMost))
    refuse(key + " is " + text + ", not a number from 0.001 to a million");
  gpu.*figure->second = value;
}

struct UseGpuPass : ModulePass<UseGpuPass> {
  Option<std::string> gpuName{*this, "name", llvm::cl::desc("For reports")};
  ListOption<std::string> speeds{*this, "speeds",
                                 llvm::cl::desc("Each as KEY:VALUE")};

  void transform(ModuleOp module) {
    Gpu gpu = *Target::of(module).gpu;
    if (!gpuName.empty())
      gpu.name = gpuName;
    for (StringRef entry : speeds)
      setSpeed(gpu, entry);
    findings() =
        llvm::json::Object{{"name", gpu.name},
                           {"speeds", toJson(gpu, Gpu::speeds())},
                           {"capacities", toJson(gpu, Gpu::capacities())}};
    Session::of(&getContext()).gpu = std::make_shared<Gpu>(std::move(gpu));
  }
};

} // namespace

std::unique_ptr<NamedPass> createUseGpuPass() {
  return std::make_unique<UseGpuPass>();
}

} // namespace triton_ext
