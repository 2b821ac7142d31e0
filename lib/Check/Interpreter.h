// Runs one program of a TTIR kernel on made-up inputs, and records its effects.
//
// Floats of every width are doubles. Integers, and the arithmetic of
// IR/Opcode.h, are exact. Any other computation is an arbitrary smooth function
// of its operands, which is the same for ops with one name and attributes.
#pragma once

#include "Check/Elements.h"
#include "IR/Views.h"
#include "llvm/ADT/MapVector.h"

namespace triton_ext {

/// Each pointer argument has this many bits of addresses to itself.
constexpr unsigned kArrayBits = 44;
/// The number of the array that starts nearest to an address.
inline int64_t arrayAt(Cell pointer) {
  return ((pointer >> (kArrayBits - 1)) - 1) >> 1;
}

/// Memory is recorded in pages of sixteen elements of one size.
struct Address {
  static constexpr unsigned kPageSize = 16;

  static Address of(Cell pointer, unsigned sizeBits) {
    uint64_t index = uint64_t(pointer) >> sizeBits;
    return {index / kPageSize * 4 + sizeBits, unsigned(index % kPageSize)};
  }
  unsigned sizeBits() const { return page % 4; }
  Cell pointer() const { return (page / 4 * kPageSize + slot) << sizeBits(); }
  /// "element 7 of argument 2".
  std::string describe() const;
  bool operator==(const Address &) const = default;

  uint64_t page = 0;
  unsigned slot = 0;
};

/// What a real launch has in the place of made-up inputs.
struct RealInputs {
  ArrayRef<Cell> arguments;
  /// The result of `tt.get_program_id` or `tt.get_num_programs`.
  std::function<Cell(Operation *)> askGrid;
  std::function<Cell(Cell pointer, unsigned bytes)> integerAt;
};

struct Inputs {
  std::optional<RealInputs> real = {};
  /// The value of each integer argument. The other entries are ignored.
  SmallVector<int64_t> integers;
  int64_t program = 0;
  /// How many more there are along each axis of the grid, this one included.
  int64_t otherPrograms = 8;
  /// If it is set, each array starts this many bytes after the one before.
  std::optional<int64_t> arrayShift;
  /// Whether memory has one value throughout, so that extremes tie.
  bool hasTies = false;
  /// One element of memory, with a value far outside the range of the others.
  Address outlierAt = {};
  int outlier = 0;

  /// Disturbs what a rewrite may change: each float that a reduce adds up.
  enum class Noise { None, Up, Down, FlushToZero } noise = Noise::None;
};

/// Ways to do less. The first two change what the kernel computes.
struct Shortcuts {
  /// A vector of `rows` elements that `expand_dims` extends along `axis` keeps
  /// only its first and last ones, in turn.
  int64_t rows = 0;
  unsigned axis = 0;
  /// For some loops, a value of the induction variable and the one that it
  /// jumps to.
  DenseMap<Operation *, std::pair<int64_t, int64_t>> jumps;
  /// The limit on work, in elements computed.
  int64_t budget = 0;
};

struct AccessedPage {
  /// One bit for each element, and the latest op to access any.
  unsigned slots = 0;
  Operation *op = nullptr;
  /// The elements that were loaded before any store to them.
  unsigned slotsReadFirst = 0;
  /// The elements that were accessed after this many effects, and no more.
  unsigned recent = 0;
  size_t effects = 0;

  void touch(unsigned slot, size_t now) {
    slots |= 1 << slot;
    recent = (std::exchange(effects, now) == now ? recent : 0) | 1 << slot;
  }
  bool isRecent(unsigned slot, size_t now) const {
    return effects == now && recent >> slot & 1;
  }
};

struct StoredPage : AccessedPage {
  Cell cells[Address::kPageSize];
};

struct Execution {
  bool hasLoaded(Address address) const;
  /// The last value stored, if any.
  std::optional<Cell> stored(Address address) const;

  llvm::MapVector<uint64_t, AccessedPage> loads;
  llvm::MapVector<uint64_t, StoredPage> stores;
  /// The barriers, asserts and other effects, in the order in which they ran.
  std::vector<Operation *> effects;
  int64_t work = 0;
  /// The iterations of the longest loop that has no loop in it.
  int64_t mostTrips = 0;
  /// The accesses to an element that follow another, of which one writes, with
  /// no barrier or other effect in between.
  int64_t unorderedAccesses = 0;
  /// Only noted for real inputs.
  bool failsAssertion = false;
};

/// Calls `visit` for each element that `own` accesses and `other` does not.
template <typename Pages, typename Visit>
void forEachExtra(const Pages &own, const Pages &other, Visit visit) {
  for (const auto &[page, accessed] : own) {
    auto found = other.find(page);
    unsigned shared = found == other.end() ? 0 : found->second.slots;
    for (unsigned left = accessed.slots & ~shared; left; left &= left - 1)
      visit(accessed.op, Address{page, unsigned(std::countr_zero(left))});
  }
}

/// Nothing if the run passes its budget, breaks one of the kernel's
/// assumptions, or meets control flow other than `scf.for` and `scf.if`.
std::optional<Execution> interpret(Operation *function, const Inputs &inputs,
                                   const Shortcuts &shortcuts);

} // namespace triton_ext
