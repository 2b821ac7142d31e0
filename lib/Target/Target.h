// The GPU and the Triton release that a module is compiled for.
#pragma once

#include "IR/Session.h"
#include "Target/Gpu.h"

namespace triton_ext {

struct SharedMemory {
  /// The width of a bank, and of the widest instruction.
  static constexpr unsigned kBankBytes = 4, kVectorBytes = 16;

  /// Whether the GPU has ldmatrix and stmatrix.
  bool loadsMatrices = false, storesMatrices = false;
  unsigned banks = 32;

  /// What one cycle can move.
  unsigned rowBytes() const { return kBankBytes * banks; }
};

struct Target {
  enum Vendor { Nvidia, Amd };
  Vendor vendor = Nvidia;
  /// "90" or "gfx942".
  StringRef arch;
  unsigned host = k3_8;
  /// The GPU of that architecture that has a file, or else the most similar
  /// one.
  const Gpu *gpu = nullptr;
  /// Bytes of shared memory that one block may use.
  uint64_t sharedLimit = 0;
  /// The module's warps in a block, and lanes in a warp.
  unsigned warps = 4, lanes = 32;
  SharedMemory shared;
  /// What one atomic addition of floats can cover.
  unsigned floatAtomicBytes = 4;
  /// How many instructions round a float to bf16.
  unsigned bf16Instructions = 1;

  /// On RDNA, the waves of a block may sit behind different caches, and the
  /// barrier of a convert or a reduce waits for neither.
  bool barriersSkipGlobalMemory() const {
    return vendor == Amd && !arch.starts_with("gfx9");
  }

  /// A module that names no target is taken to be for cuda:90.
  static Target of(ModuleOp module);
};

} // namespace triton_ext
