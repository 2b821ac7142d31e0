// Effects and control flow must pair up one to one, in order. Each pair then
// claims that its operands are equal, and each claim is broken down into claims
// about the operands of the ops behind it. A claim about a loop's argument is
// proved by induction.

#include "Check/Buffers.h"
#include "IR/Memory.h"

namespace triton_ext {
namespace {

bool sameButForLayout(Value a, Value b) {
  return getElementTypeOrSelf(a) == getElementTypeOrSelf(b) &&
         shapeOf(a) == shapeOf(b);
}

std::string originOf(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value))
    return "argument " + std::to_string(argument.getArgNumber());
  return ("'" + nameOf(value.getDefiningOp()) + "'").str();
}

class Matcher {
public:
  Matcher(ModuleOp before, ModuleOp after, ArrayRef<CopiedEffect> merged)
      : beforeFlow(before), afterFlow(after), beforeBuffers(before, beforeFlow),
        afterBuffers(after, afterFlow) {
    for (CopiedEffect effect : merged)
      mergedCopies.insert(effect.copy);
    matchOps(before, after);
    for (auto [old, now] : llvm::to_vector(matches))
      for (auto [first, copy] : merged)
        if (old == first)
          matchOps(copy, now);
    verifyClaims(0);
    // A copy's layouts are gone with it.
    matches.remove_if(
        [&](auto match) { return mergedCopies.contains(match.first); });
  }

  Matches matches;

private:
  struct Claim {
    Value before, after;
    /// The op of `after` that needs the two to be equal.
    Operation *user;
  };

  /// What comes before one effect, or before the end of a block.
  struct Segment {
    SmallVector<Operation *, 1> barriers;
    Operation *effect = nullptr;
  };
  /// Where a read stands among the effects and barriers of its block.
  struct Place {
    size_t segment, barriersBefore, barriersAfter;
  };

  void claim(Value before, Value after, Operation *user) {
    before = stripConverts(before);
    after = stripConverts(after);
    if (claimed.insert({before, after}).second)
      claims.push_back({before, after, user});
  }

  void matchOps(Operation *before, Operation *after) {
    if (!matches.insert({before, after}))
      return;
    if (before->getName() != after->getName())
      throw Difference{after,
                       ("stands where '" + nameOf(before) + "' was").str()};
    if (meaningOf(before) != meaningOf(after) ||
        (mayReorder(after) && !mayReorder(before)))
      throw Difference{after, "has different attributes"};

    // Carried values are compared where they are used: unused ones may go.
    auto consumed = [&](Operation *op, const ControlFlow &flow) {
      SmallVector<Value> values;
      for (OpOperand &operand : op->getOpOperands())
        if (!flow.mergeFedBy(&operand) && !isIdle(operand.get()))
          values.push_back(operand.get());
      return values;
    };
    SmallVector<Value> old = consumed(before, beforeFlow),
                       now = consumed(after, afterFlow);
    if (old.size() != now.size() ||
        before->getNumRegions() != after->getNumRegions() ||
        before->getNumSuccessors() != after->getNumSuccessors())
      throw Difference{after, "has a different number of operands or regions"};
    // Wrapping changes no index that is in range.
    if (kindOf(after) == OpKind::Gather && !indicesBeforeWrapping(before))
      if (Value indices = indicesBeforeWrapping(after))
        now.back() = indices;
    for (auto [a, b] : llvm::zip(old, now))
      claim(a, b, after);
    for (auto [a, b] : llvm::zip(before->getRegions(), after->getRegions()))
      matchRegions(a, b);
  }

  void matchRegions(Region &before, Region &after) {
    Operation *owner = after.getParentOp();
    if (before.getBlocks().size() != after.getBlocks().size())
      throw Difference{owner, "has a different number of blocks"};
    for (auto [a, b] : llvm::zip(before, after))
      blocks.insert({&a, &b});
    for (auto [a, b] : llvm::zip(before, after)) {
      if (kindOf(owner) == OpKind::Func && a.isEntryBlock() &&
          !llvm::equal(a.getArguments(), b.getArguments(), sameButForLayout))
        throw Difference{owner, "has different arguments"};
      matchEffects(a, b);
      if (a.empty() || b.empty())
        continue;
      for (auto [x, y] :
           llvm::zip(a.back().getSuccessors(), b.back().getSuccessors()))
        if (!blocks.contains({x, y}))
          throw Difference{&b.back(), "branches to a different block"};
    }
  }

  template <typename Subject> bool isIdle(Subject subject) const {
    return beforeBuffers.isIdle(subject) || afterBuffers.isIdle(subject);
  }

  /// Deallocs of the kernel's own buffers have a check of their own.
  bool isEffect(Operation *op) const {
    return !isComputation(op) && !isIdle(op) && !mergedCopies.contains(op) &&
           (roleOf(op) != Role::Free ||
            beforeBuffers.isForeign(op->getOperand(0)) ||
            afterBuffers.isForeign(op->getOperand(0)));
  }

  /// Splits a block at the ops that may be neither copied, dropped nor added.
  SmallVector<Segment> segmentsOf(Block &block) {
    SmallVector<Segment> segments(1);
    SmallVector<Operation *> reads;
    for (Operation &op : block) {
      Segment &current = segments.back();
      if (isPlainRead(&op)) {
        places[&op] = {segments.size(), current.barriers.size(), 0};
        reads.push_back(&op);
      } else if (kindOf(&op) == OpKind::Barrier) {
        current.barriers.push_back(&op);
      } else if (isEffect(&op)) {
        current.effect = &op;
        segments.emplace_back();
      }
    }
    for (Operation *read : reads) {
      Place &place = places[read];
      place.barriersAfter =
          segments[place.segment - 1].barriers.size() - place.barriersBefore;
    }
    return segments;
  }

  void matchEffects(Block &before, Block &after) {
    SmallVector<Segment> olds = segmentsOf(before), news = segmentsOf(after);
    for (auto [old, now] : llvm::zip(olds, news)) {
      // An added barrier orders more, and changes nothing else.
      auto next = now.barriers.begin();
      for (Operation *barrier : old.barriers) {
        next = std::find_if(next, now.barriers.end(), [&](Operation *other) {
          return other->getName() == barrier->getName() &&
                 meaningOf(other) == meaningOf(barrier);
        });
        if (next++ == now.barriers.end())
          throw Difference{barrier, "was dropped"};
      }
      if (olds.size() == news.size()) {
        if (old.effect)
          matchOps(old.effect, now.effect);
      } else if (!old.effect || !now.effect ||
                 !isSame(old.effect, now.effect)) {
        throw olds.size() > news.size() ? Difference{old.effect, "was dropped"}
                                        : Difference{now.effect, "was added"};
      }
    }
  }

  /// Compares operands at once, to tell which of several similar effects
  /// differs.
  bool isSame(Operation *before, Operation *after) {
    try {
      size_t first = claims.size();
      matchOps(before, after);
      verifyClaims(first);
      return true;
    } catch (const Difference &) {
      return false;
    }
  }

  void verifyClaims(size_t first) {
    // By index, since a claim may add others.
    for (size_t i = first; i < claims.size(); ++i)
      verify(Claim(claims[i]));
  }

  void verify(Claim pair) {
    auto differ = [&](const Twine &how) {
      return Difference{pair.user,
                        ("uses " + originOf(pair.after) + how).str()};
    };
    auto mismatch = [&] {
      std::string old = originOf(pair.before);
      return differ(old == originOf(pair.after) ? " of another kind or place"
                                                : " where it used " + old);
    };
    if (!sameButForLayout(pair.before, pair.after))
      throw differ(" with another type");

    const Merge *old = beforeFlow.mergeOf(pair.before);
    const Merge *now = afterFlow.mergeOf(pair.after);
    Operation *before = pair.before.getDefiningOp();
    Operation *after = pair.after.getDefiningOp();
    if (bool(old) != bool(now) || bool(before) != bool(after))
      throw mismatch();

    if (!before) {
      if (!blocks.contains(
              {pair.before.getParentBlock(), pair.after.getParentBlock()}) ||
          (!old && cast<BlockArgument>(pair.before).getArgNumber() !=
                       cast<BlockArgument>(pair.after).getArgNumber()))
        throw mismatch();
    } else if (!old && cast<OpResult>(pair.before).getResultNumber() !=
                           cast<OpResult>(pair.after).getResultNumber()) {
      throw mismatch();
    } else if (isComputation(before) && isComputation(after)) {
      matchOps(before, after);
    } else if (isPlainRead(before) && isPlainRead(after)) {
      Place was = places.lookup(before), is = places.lookup(after);
      if (!blocks.contains({before->getBlock(), after->getBlock()}) ||
          was.segment != is.segment || was.barriersBefore > is.barriersBefore ||
          was.barriersAfter > is.barriersAfter)
        throw Difference{after, "moved past a write or a barrier"};
      matchOps(before, after);
    } else if (!matches.contains({before, after})) {
      throw mismatch();
    }

    if (!old)
      return;
    if (old->sources.size() != now->sources.size())
      throw mismatch();
    // Use lists give a block's predecessors in no fixed order.
    for (OpOperand *a : old->sources) {
      auto b = llvm::find_if(now->sources, [&](OpOperand *source) {
        return matches.contains({a->getOwner(), source->getOwner()}) &&
               (kindOf(a->getOwner()) != OpKind::CondBranch ||
                a->getOperandNumber() == source->getOperandNumber());
      });
      if (b == now->sources.end())
        throw mismatch();
      claim(a->get(), (*b)->get(), (*b)->getOwner());
    }
  }

  ControlFlow beforeFlow, afterFlow;
  Families beforeBuffers, afterBuffers;
  std::vector<Claim> claims;
  DenseSet<std::pair<Value, Value>> claimed;
  DenseSet<std::pair<Block *, Block *>> blocks;
  DenseMap<Operation *, Place> places;
  DenseSet<Operation *> mergedCopies;
};

} // namespace

Matches matchPrograms(ModuleOp before, ModuleOp after,
                      ArrayRef<CopiedEffect> merged) {
  return std::move(Matcher(before, after, merged).matches);
}

} // namespace triton_ext
