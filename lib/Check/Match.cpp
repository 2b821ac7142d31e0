// Effects and control flow must pair up one to one, in order. Each pair then
// claims that its operands are equal, and each claim is broken down into claims
// about the operands of the ops behind it. A loop's argument may assume itself.

#include "Check/Difference.h"
#include "IR/ControlFlow.h"
#include "IR/Ops.h"
#include "mlir/IR/TypeUtilities.h"

namespace triton_ext {
namespace {

StringRef nameOf(Operation *op) { return op->getName().getStringRef(); }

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
  Matcher(ModuleOp before, ModuleOp after)
      : beforeFlow(before), afterFlow(after) {
    matchOps(before, after);
    // By index, since a claim may add others.
    for (size_t i = 0; i < claims.size(); ++i)
      verify(Claim(claims[i]));
  }

  Matches matches;

private:
  struct Claim {
    Value before, after;
    /// The op of `after` that needs the two to be equal.
    Operation *user;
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
    auto consumed = [](Operation *op, const ControlFlow &flow) {
      SmallVector<Value> values;
      for (OpOperand &operand : op->getOpOperands())
        if (!flow.mergeFedBy(&operand))
          values.push_back(operand.get());
      return values;
    };
    SmallVector<Value> old = consumed(before, beforeFlow),
                       now = consumed(after, afterFlow);
    if (old.size() != now.size() ||
        before->getNumRegions() != after->getNumRegions() ||
        before->getNumSuccessors() != after->getNumSuccessors())
      throw Difference{after, "has a different number of operands or regions"};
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
      for (auto [x, y] :
           llvm::zip(a.back().getSuccessors(), b.back().getSuccessors()))
        if (!blocks.contains({x, y}))
          throw Difference{&b.back(), "branches to a different block"};
    }
  }

  /// The next op that may be neither copied nor dropped. The reads on the way
  /// are stamped with how many such ops came before them.
  Operation *nextEffect(Block::iterator &at, Block &block, unsigned epoch) {
    for (; at != block.end(); ++at) {
      if (isPlainRead(&*at))
        epochs[&*at] = epoch;
      else if (!isComputation(&*at))
        return &*at++;
    }
    return nullptr;
  }

  void matchEffects(Block &before, Block &after) {
    Block::iterator i = before.begin(), j = after.begin();
    auto isBarrier = [](Operation *op) {
      return op && kindOf(op) == OpKind::Barrier;
    };
    for (unsigned epoch = 0;; ++epoch) {
      Operation *old = nextEffect(i, before, epoch);
      Operation *now = nextEffect(j, after, epoch);
      // An added barrier orders more, and changes nothing else.
      while (isBarrier(now) &&
             (!isBarrier(old) || hasSpareBarrier(i, before, j, after)))
        now = nextEffect(j, after, epoch);
      if (!old && !now)
        return;
      if (!old)
        throw Difference{now, "was added"};
      if (!now)
        throw Difference{old, "was dropped"};
      if (old->getName() != now->getName()) {
        size_t oldLeft = effectsFrom(i, before),
               nowLeft = effectsFrom(j, after);
        if (oldLeft != nowLeft)
          throw oldLeft > nowLeft ? Difference{old, "was dropped"}
                                  : Difference{now, "was added"};
      }
      matchOps(old, now);
    }
  }

  static size_t effectsFrom(Block::iterator at, Block &block) {
    return std::count_if(at, block.end(), [](Operation &op) {
      return !isComputation(&op) && !isPlainRead(&op) &&
             kindOf(&op) != OpKind::Barrier;
    });
  }

  /// Whether `after` has more barriers than `before` up to the next other
  /// effect.
  static bool hasSpareBarrier(Block::iterator i, Block &before,
                              Block::iterator j, Block &after) {
    auto run = [](Block::iterator at, Block &block) {
      unsigned count = 0;
      for (; at != block.end(); ++at) {
        if (kindOf(&*at) == OpKind::Barrier)
          ++count;
        else if (!isComputation(&*at) && !isPlainRead(&*at))
          break;
      }
      return count;
    };
    return run(j, after) > run(i, before);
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
      if (!blocks.contains({before->getBlock(), after->getBlock()}) ||
          epochs.lookup(before) != epochs.lookup(after))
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
  std::vector<Claim> claims;
  DenseSet<std::pair<Value, Value>> claimed;
  DenseSet<std::pair<Block *, Block *>> blocks;
  DenseMap<Operation *, unsigned> epochs;
};

} // namespace

Matches matchPrograms(ModuleOp before, ModuleOp after) {
  return std::move(Matcher(before, after).matches);
}

} // namespace triton_ext
