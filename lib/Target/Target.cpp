#include "Target/Target.h"

#include "llvm/ADT/StringSwitch.h"

namespace triton_ext {

/// From the vendors' tables of compute capabilities and LDS sizes. 107 is
/// taken to have at least what its family has.
static uint64_t sharedKibibytes(StringRef arch) {
  return llvm::StringSwitch<uint64_t>(arch)
      .Cases({"80", "87"}, 163)
      .Cases({"86", "89", "120", "121"}, 99)
      .Cases({"90", "100", "101", "103", "107", "110"}, 227)
      .Case("70", 96)
      .Case("gfx950", 160)
      .Case("gfx1250", 320)
      .Default(64);
}

unsigned Target::registersPerThread(unsigned threads) const {
  return std::min(registerFile() / threads, 256u);
}

Target Target::of(ModuleOp module) {
  auto name = module->getAttrOfType<StringAttr>("ttg.target");
  auto [vendor, arch] = (name ? name.getValue() : "cuda:90").split(':');
  if (vendor != "cuda" && vendor != "hip")
    refuse("unknown target '" + name.getValue() + "'");
  Target target;
  target.vendor = vendor == "hip" ? Amd : Nvidia;
  target.arch = arch.split(':').first;
  target.arch.consume_back("-strict");
  target.host = Session::of(module.getContext()).host;
  target.sharedLimit = sharedKibibytes(target.arch) * 1024;
  if (unsigned capability; !target.arch.getAsInteger(10, capability)) {
    target.shared = {capability >= 75, capability >= 90};
    target.sharedReserved = capability >= 80 ? 1024 : 0;
    target.floatAtomicBytes = capability >= 90 ? 16 : 4;
  }
  if (target.arch == "gfx950" || target.arch == "gfx1250")
    target.shared.banks = 64;
  return target;
}

} // namespace triton_ext
