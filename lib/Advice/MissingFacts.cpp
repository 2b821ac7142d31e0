// Finds the fewest facts that would make each access of TTIR as wide as it can
// be. All possible facts are assumed, and then dropped one by one, the hardest
// to supply first, for as long as Triton's axis analysis still gives that
// width.

#include "Advice/Facts.h"
#include "Analysis/AxisInfo.h"
#include "IR/Json.h"
#include "IR/Text.h"

#include <map>

namespace triton_ext {
namespace {

namespace json = llvm::json;

/// Indices into the list of possible facts, ascending.
using FactIds = std::vector<unsigned>;

/// Beside facts about arguments, an access gets at most this many, such as the
/// start and the end of a row. With more, it is no longer the author's kernel.
constexpr int kMostEdits = 2;

/// What Triton can make of an access, in elements along its best axis.
struct Width {
  /// How many neighbours are known to be adjacent, up to a vector's length.
  int64_t adjacent = 1;
  int64_t vector = 1;
  auto operator<=>(const Width &) const = default;
};

struct Remedy {
  FactIds facts;
  int64_t multiple = kVectorBytes;
  Width width;
};

class Search {
public:
  explicit Search(ModuleOp module)
      : flow(module), facts(possibleFacts(module, flow)),
        accesses(accessesOf(module)), module(module) {}

  OwningOpRef<ModuleOp> assuming(const FactIds &ids, int64_t multiple) {
    IRMapping copies;
    OwningOpRef<ModuleOp> copy = cast<ModuleOp>(module->clone(copies));
    for (unsigned id : ids)
      assume(facts[id], multiple, copies);
    return copy;
  }

  Width widthOf(unsigned access, const FactIds &ids, int64_t multiple) {
    auto [entry, isNew] = widths.try_emplace({ids, multiple});
    if (isNew)
      entry->second = widthsIn(*assuming(ids, multiple));
    return entry->second[access];
  }

  Remedy remedyFor(unsigned access) {
    Remedy present{.facts = {}, .width = widthOf(access, {}, kVectorBytes)};
    Remedy best = present;
    int64_t bytes = addressOperandsOf(accesses[access]).elementBytes;
    if (best.width.vector * bytes >= kVectorBytes)
      return best;
    SetVector<Value> inputs = inputsOf(accesses[access], flow);
    FactIds hints, rearrangements;
    for (auto [id, fact] : llvm::enumerate(facts))
      if (fact.uses.empty()
              ? inputs.contains(fact.value)
              : llvm::any_of(fact.uses, [&](OpOperand *use) {
                  return inputs.contains(use->getOwner()->getResult(0));
                }))
        (fact.rearrangesData() ? rearrangements : hints).push_back(id);

    auto consider = [&](const FactIds &ids) {
      if (Width width = widthOf(access, ids, kVectorBytes); width > best.width)
        best = {.facts = ids, .width = width};
    };
    consider(hints);
    best = minimize(access, best);
    auto isInCode = [&](unsigned id) {
      return facts[id].kind > Fact::Argument;
    };
    if (llvm::count_if(best.facts, isInCode) > kMostEdits) {
      llvm::erase_if(hints, isInCode);
      best = present;
      consider(hints);
    }
    // Other data is the last resort, and one stride at most can be 1.
    if (best.width.adjacent == 1) {
      llvm::stable_sort(rearrangements, [&](unsigned a, unsigned b) {
        return mayBeOne(facts[a]) > mayBeOne(facts[b]);
      });
      for (unsigned id : rearrangements) {
        hints.push_back(id);
        consider(hints);
        hints.pop_back();
      }
    }
    best = minimize(access, best);
    return llvm::count_if(best.facts, isInCode) > kMostEdits ? present : best;
  }

  const ControlFlow flow;
  const std::vector<Fact> facts;
  const SmallVector<Operation *> accesses;

private:
  static SmallVector<Operation *> accessesOf(ModuleOp module) {
    return llvm::filter_to_vector(opsInOrder(module), [](Operation *op) {
      return isAccess(op) && addressOperandsOf(op);
    });
  }

  static std::vector<Width> widthsIn(ModuleOp module) {
    ControlFlow flow(module);
    AxisInfo axes(module, flow);
    std::vector<Width> all;
    for (Operation *op : accessesOf(module)) {
      AddressOperands address = addressOperandsOf(op);
      int64_t most = std::max<int64_t>(kVectorBytes / address.elementBytes, 1);
      Width &best = all.emplace_back();
      for (auto [dim, axis] : llvm::enumerate(axes.of(address.tensor)))
        best = std::max(best, Width{std::min(axis.contiguity, most),
                                    axes.maxVector(op, dim)});
    }
    return all;
  }

  static bool mayBeOne(const Fact &fact) {
    if (fact.kind != Fact::UnitStride)
      return false;
    Value stride = stripRepeatsAndCasts(strideOperandOf(fact.value)->get());
    return !constantOf(stride) && hintOf(stride, kDivisibility).empty();
  }

  Remedy minimize(unsigned access, Remedy remedy) {
    // Coalescing is what other data gives. A vector on top would take facts
    // about data that does not exist yet, unless they are the arguments'.
    if (!remedy.facts.empty() && facts[remedy.facts.back()].rearrangesData()) {
      FactIds plain = remedy.facts;
      llvm::erase_if(plain, [&](unsigned id) {
        return facts[id].kind > Fact::Argument && !facts[id].rearrangesData();
      });
      if (Width width = widthOf(access, plain, kVectorBytes);
          width.adjacent >= remedy.width.adjacent)
        remedy = {.facts = plain, .width = width};
    }
    for (FactIds all = remedy.facts; unsigned id : llvm::reverse(all)) {
      FactIds fewer = remedy.facts;
      llvm::erase(fewer, id);
      if (widthOf(access, fewer, remedy.multiple) >= remedy.width)
        remedy.facts = fewer;
    }
    while (remedy.multiple > 2 &&
           widthOf(access, remedy.facts, remedy.multiple / 2) >= remedy.width)
      remedy.multiple /= 2;
    return remedy;
  }

  ModuleOp module;
  std::map<std::pair<FactIds, int64_t>, std::vector<Width>> widths;
};

json::Object describeValue(Value value) {
  Operation *op = value.getDefiningOp();
  json::Object described = op ? toJson(op) : json::Object();
  if (std::optional<int64_t> number = constantOf(value))
    described["number"] = *number;
  else if (kindOf(op) == OpKind::MakeRange)
    described["number"] = rangeStartOf(op);
  else if (!op && !ForOp::owning(value) &&
           isPublic(value.getParentBlock()->getParentOp()))
    described["argument"] = cast<BlockArgument>(value).getArgNumber();
  return described;
}

/// The arithmetic among `inputs` that takes the subject of `fact`.
json::Array usesOf(const Fact &fact, const SetVector<Value> &inputs) {
  json::Array uses;
  for (Value value : inputs)
    if (auto op = value.getDefiningOp<BinaryOp>())
      if (llvm::any_of(op->getOpOperands(), [&](OpOperand &use) {
            return fact.uses.empty()
                       ? stripRepeatsAndCasts(use.get()) == fact.value
                       : llvm::is_contained(fact.uses, &use);
          }))
        uses.push_back(toJson(op.getOperation()));
  return uses;
}

json::Object describeFact(const Fact &fact, const SetVector<Value> &inputs) {
  constexpr StringLiteral kKinds[] = {
      "pointer",  "argument",   "size",     "offset",      "loaded",
      "computed", "contiguous", "constant", "unit-stride", "loaded-runs"};
  json::Object described = describeValue(fact.value);
  described["kind"] = kKinds[fact.kind];
  described["rank"] = shapeOf(fact.value).size();
  described["axis"] = fact.dim;
  described["longest_run"] = fact.longestRun;
  described["uses"] = usesOf(fact, inputs);
  if (fact.kind == Fact::UnitStride) {
    Value stride = stripRepeatsAndCasts(strideOperandOf(fact.value)->get());
    described["stride"] = describeValue(stride);
    described["is_hinted"] = !hintOf(stride, kDivisibility).empty();
  }
  return described;
}

struct AssumeFactsPass : ModulePass<AssumeFactsPass> {
  ListOption<unsigned> ids{*this, "facts",
                           llvm::cl::desc("Ids from find-missing-facts")};
  Option<unsigned> multiple{*this, "multiple",
                            llvm::cl::desc("Of sizes, and the length of runs"),
                            llvm::cl::init(kVectorBytes)};

  void transform(ModuleOp module) {
    Search search(module);
    FactIds sorted(ids.begin(), ids.end());
    llvm::sort(sorted);
    if (!sorted.empty() && sorted.back() >= search.facts.size())
      refuse("assume-facts: the kernel has no fact " + Twine(sorted.back()));
    if (!llvm::isPowerOf2_32(multiple))
      refuse("assume-facts: the multiple must be a power of two");
    findings() = toJson(printModule(*search.assuming(sorted, multiple)));
  }
};

} // namespace

std::unique_ptr<NamedPass> createAssumeFactsPass() {
  return std::make_unique<AssumeFactsPass>();
}

json::Value findMissingFacts(ModuleOp module) {
  Search search(module);
  AxisInfo axes(module, search.flow);
  json::Array entries;
  for (auto [index, op] : llvm::enumerate(search.accesses)) {
    Remedy remedy = search.remedyFor(index);
    SetVector<Value> inputs = inputsOf(op, search.flow);
    json::Array facts, arrays;
    for (unsigned id : remedy.facts) {
      json::Object fact = describeFact(search.facts[id], inputs);
      fact["id"] = id;
      if (search.facts[id].kind == Fact::Size)
        fact["padded"] = paddedNumber(search.facts[id], remedy.multiple);
      facts.push_back(std::move(fact));
    }
    for (Value value : inputs)
      if (holdsPointers(value.getType()) && !search.flow.mergeOf(value))
        if (auto number = describeValue(value).getInteger("argument"))
          arrays.push_back(*number);
    AddressOperands address = addressOperandsOf(op);
    int64_t row = 1;
    for (auto [axis, size] :
         llvm::zip(axes.of(address.tensor), shapeOf(address.tensor)))
      if (axis.contiguity == size)
        row = std::max(row, size);
    json::Object entry = toJson(op);
    entry["arrays"] = std::move(arrays);
    entry["facts"] = std::move(facts);
    entry["multiple"] = remedy.multiple;
    entry["row_bytes"] = row * address.elementBytes;
    entry["possible_bytes"] = remedy.width.vector * address.elementBytes;
    entries.push_back(std::move(entry));
  }
  return entries;
}

} // namespace triton_ext
