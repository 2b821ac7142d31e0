// Finds the pairs of accesses that can run with no barrier between them.
//
// It is a forward dataflow over sets of groups, where a group holds the
// accesses that the rule treats the same. Each access is checked against a
// whole set at once, which avoids comparing all pairs.
#pragma once

#include "Order/Pairs.h"
#include "llvm/ADT/BitVector.h"

#include <map>

namespace triton_ext {

class Hazards {
public:
  /// Whether a pair is of interest; the last argument is as in `needsBarrier`.
  using Rule = function_ref<bool(const Step &, const Step &, Overlap, bool)>;
  /// Takes a step, and the groups with which it makes such a pair. It may make
  /// that step or an earlier one a barrier, and then returns which.
  using Visitor =
      function_ref<std::optional<unsigned>(unsigned, const BitVector &)>;

  Hazards(std::vector<Step> &steps, Rule rule);

  void run(Visitor visit);
  /// The steps of a group, in order.
  ArrayRef<unsigned> membersOf(unsigned group) const {
    return groups[group / 2].members;
  }

private:
  /// Group n is bit 2n of a set, or bit 2n + 1 once a loop has advanced its
  /// addresses.
  struct Group {
    SmallVector<unsigned, 1> members;
    unsigned family;
  };
  /// The groups that differ in their offsets alone.
  struct Family {
    unsigned example;
    BitVector groups;
    /// The groups that pair up with it at unrelated offsets, where stock has no
    /// barrier and where it has one.
    BitVector partners[2];
  };
  struct State {
    /// The groups that have run since the last full barrier, those since any
    /// barrier, and those of the latter that stock follows with a barrier.
    BitVector unfenced, unsynced, barrierRequired;
    bool operator==(const State &) const = default;
  };

  State entering(unsigned index, const DenseMap<unsigned, State> &exits) const;
  BitVector partnersOf(unsigned index, const State &state);

  std::vector<Step> &steps;
  Rule rule;
  std::vector<Group> groups;
  std::vector<Family> families;
  DenseMap<unsigned, unsigned> groupOfStep;
  std::map<uint64_t, SmallVector<unsigned, 2>> groupsByOffsets;
};

} // namespace triton_ext
