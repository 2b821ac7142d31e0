#include "Loops/Chains.h"

#include "IR/ControlFlow.h"
#include "IR/Opcode.h"
#include "Loops/ChainKinds.h"
#include "Loops/RowSoftmax.h"
#include "llvm/ADT/IntEqClasses.h"

namespace triton_ext {
namespace {

/// Each doubles the cases that an update is evaluated on.
constexpr unsigned kMaxMasks = 4;
constexpr unsigned kMaxCarried = 64;

bool isBoolean(Value value) { return integerWidthOf(value) == 1; }
bool isConstant(Value value) { return !!constantAttrOf(stripRepeats(value)); }

/// Whether `value` is a mask turned into constants, as a weight of 0 or 1 is.
bool isWeight(Value value) {
  Operation *op = value.getDefiningOp();
  if (kindOf(op) == OpKind::Broadcast)
    return isWeight(op->getOperand(0));
  if (opcodeOf(op) == Opcode::Cast)
    return isBoolean(op->getOperand(0));
  return opcodeOf(op) == Opcode::Select &&
         llvm::all_of(op->getOperands().drop_front(), isConstant);
}

/// Whether a boolean only tests `input`, as `x != x` does.
bool onlyTests(Value boolean, Value input) {
  SetVector<Value> slice = backwardSlice(boolean, nullptr, [&](Operation *op) {
    return isBoolean(op->getResult(0)) && kindOf(op) == OpKind::Elementwise;
  });
  return isTensor(boolean) && slice.contains(input) &&
         llvm::all_of(slice, [&](Value value) {
           return value == input || isConstant(value) ||
                  (isBoolean(value) &&
                   kindOf(value.getDefiningOp()) == OpKind::Elementwise);
         });
}

class ChainFinder {
public:
  explicit ChainFinder(TiledLoop &tiled) : tiled(tiled), loop(tiled.loop) {}

  std::optional<SmallVector<Chain, 2>> run() {
    auto carried = loop.getRegionIterArgs();
    if (carried.size() > kMaxCarried)
      return std::nullopt;
    llvm::IntEqClasses groups(carried.size());
    for (auto [number, member] : llvm::enumerate(carried))
      for (unsigned other = 0; other < carried.size(); ++other)
        if (membersBehind(sourcesOf(member)[1]->get()) >> other & 1)
          groups.join(number, other);
    groups.compress();
    SmallVector<Chain, 2> chains(groups.getNumClasses());
    for (auto [number, member] : llvm::enumerate(carried))
      chains[groups[number]].members.push_back(member);
    for (Chain &chain : chains) {
      Value isFirst;
      if (!startsConstant(chain) || !findFinishes(chain) ||
          !findInputs(chain, isFirst) || !classify(chain, isFirst))
        return std::nullopt;
    }
    return chains;
  }

private:
  /// The carried values that `value` depends on, one bit each.
  uint64_t membersBehind(Value value) {
    if (!tiled.contains(value))
      return 0;
    if (auto argument = dyn_cast<BlockArgument>(value))
      return argument.getOwner() == loop.getBody() && argument.getArgNumber()
                 ? uint64_t(1) << (argument.getArgNumber() - 1)
                 : 0;
    if (auto known = behind.find(value); known != behind.end())
      return known->second;
    uint64_t members = 0;
    for (Value part : partsOf(value))
      members |= membersBehind(part);
    return behind[value] = members;
  }

  static bool startsConstant(const Chain &chain) {
    return llvm::all_of(
        llvm::seq<unsigned>(chain.members.size()), [&](unsigned member) {
          return chain.initial(member) && isTensor(chain.members[member]) &&
                 shapeOf(chain.members[member]) ==
                     shapeOf(chain.members.front());
        });
  }

  bool findFinishes(Chain &chain) {
    SetVector<Value> reached;
    SetVector<Operation *> reduces;
    for (BlockArgument member : chain.members)
      reached.insert(loop.getTiedLoopResult(member));
    for (size_t i = 0; i < reached.size(); ++i)
      for (Operation *user : reached[i].getUsers()) {
        if (user->getBlock() != loop->getBlock())
          return false;
        if (isa<ReduceOp>(user))
          reduces.insert(user);
        else if (kindOf(user) == OpKind::Elementwise)
          reached.insert_range(user->getResults());
        else
          return false;
      }
    for (Operation *reduce : reduces)
      chain.finishes.push_back(cast<ReduceOp>(reduce));
    llvm::sort(chain.finishes, [](Operation *a, Operation *b) {
      return a->isBeforeInBlock(b);
    });
    if (chain.finishes.empty())
      return false;
    chain.axis = chain.finishes.front().getAxis();
    return shapeOf(chain.members.front())[chain.axis] == tiled.width &&
           llvm::all_of(chain.finishes, [&](ReduceOp reduce) {
             return int(reduce.getAxis()) == chain.axis;
           });
  }

  /// The values that the update reads, other than its members and constants.
  std::optional<SmallVector<Value>> leavesOf(const Chain &chain) {
    bool takesWeights = chain.members.size() == 3;
    SetVector<Value> slice;
    SmallVector<Value> leaves;
    for (BlockArgument member : chain.members)
      slice.insert(sourcesOf(member)[1]->get());
    for (size_t i = 0; i < slice.size(); ++i) {
      Value value = slice[i];
      if (membersBehind(value)) {
        if (isa<BlockArgument>(value))
          continue;
        if (!llvm::is_contained({OpKind::Elementwise, OpKind::If},
                                kindOf(value.getDefiningOp())))
          return std::nullopt;
        slice.insert_range(partsOf(value));
      } else if (takesWeights && isWeight(value)) {
        slice.insert_range(partsOf(value));
      } else if (!isConstant(value)) {
        leaves.push_back(value);
      }
    }
    return leaves;
  }

  bool findInputs(Chain &chain, Value &isFirst) {
    std::optional<SmallVector<Value>> leaves = leavesOf(chain);
    if (!leaves)
      return false;
    auto along = [&](Value leaf) {
      return Along(leaf, isTensor(leaf) ? chain.axis : Along::kNone);
    };
    for (Value leaf :
         llvm::make_filter_range(*leaves, std::not_fn(isBoolean))) {
      bool isIndex = chain.members.size() == 2 && integerWidthOf(leaf) &&
                     tiled.countsPositions(along(leaf));
      if (std::exchange(isIndex ? chain.index : chain.input, leaf))
        return false;
    }
    if (!chain.input)
      return false;
    for (Value leaf : *leaves) {
      // What a branch computes may not be safe to compute outside it.
      if (tiled.contains(leaf) && leaf.getParentBlock() != loop.getBody())
        return false;
      if (tiled.isFirstIterationTest(leaf)) {
        if (std::exchange(isFirst, leaf))
          return false;
        continue;
      }
      if (!tiled.followsPosition(along(leaf)))
        return false;
      if (isBoolean(leaf) &&
          (integerWidthOf(chain.input) || !onlyTests(leaf, chain.input)))
        chain.masks.push_back(along(leaf));
    }
    return chain.masks.size() <= kMaxMasks;
  }

  TiledLoop &tiled;
  ForOp loop;
  DenseMap<Value, uint64_t> behind;
};

} // namespace

std::optional<SmallVector<Chain, 2>> findChains(TiledLoop &loop) {
  if (opsOfType<ReduceOp>(loop.loop).empty())
    return ChainFinder(loop).run();
  if (std::optional<Chain> softmax = matchRowSoftmax(loop))
    return {{*softmax}};
  return std::nullopt;
}

} // namespace triton_ext
