// The GPU and the Triton release that a module is compiled for.
#pragma once

#include "IR/Session.h"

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
  /// Bytes of shared memory that one block may use.
  uint64_t sharedLimit = 0;
  /// What the driver takes of it for each block, beyond that limit.
  uint64_t sharedReserved = 0;
  SharedMemory shared;
  /// What one atomic addition of floats can cover.
  unsigned floatAtomicBytes = 4;

  /// On RDNA, the waves of a block may sit behind different caches, and the
  /// barrier of a convert or a reduce waits for neither.
  bool barriersSkipGlobalMemory() const {
    return vendor == Amd && !arch.starts_with("gfx9");
  }

  /// The registers of one multiprocessor.
  unsigned registerFile() const { return vendor == Amd ? 128 << 10 : 64 << 10; }
  /// Past this many, a thread in a block of `threads` spills.
  unsigned registersPerThread(unsigned threads) const;

  /// The bytes of shared memory that each of `blocks` may use, if they are to
  /// run on one multiprocessor at once.
  uint64_t sharedPerBlock(unsigned blocks) const {
    return (sharedLimit + sharedReserved) / blocks - sharedReserved;
  }

  /// A module that names no target is taken to be for cuda:90.
  static Target of(ModuleOp module);
};

} // namespace triton_ext
