#include "Restructure/MergeStrided.h"

#include "IR/DeadCode.h"
#include "IR/Stacking.h"
#include "IR/Tags.h"
#include "Restructure/RowStrides.h"
#include "Restructure/RunStarts.h"
#include "Restructure/WideAccesses.h"
#include "Target/GlobalMemory.h"
#include "Widening/StridedGroups.h"
#include "llvm/ADT/Sequence.h"

namespace triton_ext {
namespace {

struct Plan {
  std::vector<StridedGroup> groups;
  /// One for each group that may collide.
  std::vector<RowStrides> tests;
};

Plan planMerges(ModuleOp module, bool disjoint, bool mayTest,
                AxisInfo::Corrector assume = {}) {
  if (!mayHaveStridedGroups(module))
    return {};
  ControlFlow flow(module);
  Signs signs(module, flow);
  AxisInfo proved(module, flow, signs, assume);
  AffineForms forms(proved, signs, AffineForms::Overflow::Wraps);
  Plan plan{findStridedGroups(module, forms, disjoint), {}};
  std::erase_if(plan.groups, [&](const StridedGroup &group) {
    if (!group.mayCollide)
      return false;
    Value pointer = group.members.front().getPtr();
    std::optional<RowStrides> rows =
        mayTest && mayVersion(module)
            ? RowStrides::match(pointer, group.members.size() * unitOf(pointer),
                                proved, signs)
            : std::nullopt;
    if (rows)
      plan.tests.push_back(*rows);
    return !rows;
  });
  return plan;
}

/// Moves the arithmetic that gives `value` ahead of `user`. It fails if that
/// takes more than arithmetic.
bool hoist(Value value, Operation *user) {
  SetVector<Operation *> late;
  auto note = [&](Value needed) {
    if (Operation *op = needed.getDefiningOp();
        op && op->getBlock() == user->getBlock() && !op->isBeforeInBlock(user))
      late.insert(op);
  };
  note(value);
  for (size_t i = 0; i < late.size(); ++i) {
    if (!isComputation(late[i]) || late[i]->getNumRegions())
      return false;
    llvm::for_each(late[i]->getOperands(), note);
  }
  SmallVector<Operation *> ops = late.takeVector();
  llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
  for (Operation *op : ops)
    op->moveBefore(user);
  return true;
}

/// Writes one group's wide access, where its member `anchor` is.
class Merger {
public:
  Merger(const StridedGroup &group, AccessOp anchor, RunStarts &starts)
      : members(group.members), anchor(anchor), run(group.run), dim(group.dim),
        builder(anchor, withoutTags(anchor->getLoc())) {
    Value first = members.front().getPtr(), active = anchor.getMask();
    if (run > 1) {
      pointers = starts.of(first, dim);
      mask = active ? starts.of(active, dim) : active;
    }
    // One element of each member needs no new arithmetic.
    if (!pointers || (active && !mask))
      std::tie(pointers, mask, run, dim) =
          std::tuple(first, active, 1, anchor.getShape().size() - 1);

    Value offsets = layAlong(builder, builder.range(run * members.size()),
                             dim + 1, shapeOf(pointers).size() + 1);
    pointers = builder.addPointer(builder.expand(pointers, dim + 1), offsets);
    hintAlignedRows(pointers, dim + 1);
    if (mask)
      mask =
          builder.broadcast(builder.expand(mask, dim + 1), shapeOf(pointers));
  }

  Operation *load() {
    // Without `other` Triton gives zeros, and kernels rely on that.
    Type element = getElementTypeOrSelf(anchor->getResult(0));
    Attribute fill = Builder(element.getContext()).getZeroAttr(element);
    auto fills = llvm::map_to_vector(members, [&](AccessOp member) {
      Value other = cast<LoadOp>(member).getOther();
      return other ? constantAttrOf(other) : fill;
    });
    if (fills.front() && llvm::all_equal(fills))
      fill = fills.front();
    Operation *wide = copyAnchor(
        {pointers, mask,
         cast<LoadOp>(anchor).getOther()
             ? builder.constant(withShape(element, shapeOf(pointers)), fill)
             : Value()});

    Shape shape(anchor.getShape());
    shape.insert(shape.begin() + dim + 1, members.size());
    Dims order = llvm::to_vector<4>(llvm::seq<unsigned>(shape.size()));
    std::rotate(order.begin() + dim + 1, order.begin() + dim + 2, order.end());
    Value records =
        builder.transpose(builder.reshape(wide->getResult(0), shape), order);
    for (auto [member, own, part] :
         llvm::zip(members, fills, unstack(builder, records)))
      member->getResult(0).replaceAllUsesWith(
          own == fill ? part
                      : TtirBuilder(member, builder.location)
                            .select(member.getMask(), part,
                                    cast<LoadOp>(member).getOther()));
    return wide;
  }

  Operation *store() {
    Value records =
        stack(builder, llvm::map_to_vector(members, [](auto member) {
                return cast<StoreOp>(member).getValue();
              }));
    Dims order =
        llvm::to_vector<4>(llvm::seq<unsigned>(shapeOf(records).size()));
    std::rotate(order.begin() + dim + 1, order.end() - 1, order.end());
    records = builder.transpose(records, order);
    return copyAnchor(
        {pointers, builder.reshape(records, shapeOf(pointers)), mask});
  }

private:
  Operation *copyAnchor(ArrayRef<Value> operands) {
    Operation *wide =
        builder.copy(anchor, operands.take_front(anchor->getNumOperands()),
                     shapeOf(pointers));
    wide->setLoc(builder.location);
    return wide;
  }

  ArrayRef<AccessOp> members;
  AccessOp anchor;
  int64_t run;
  unsigned dim;
  TtirBuilder builder;
  Value pointers, mask;
};

size_t merge(ModuleOp module, const Plan &plan) {
  if (!plan.tests.empty()) {
    RunTimeTest test(module);
    for (const RowStrides &rows : plan.tests)
      rows.requireDistinct(test);
  }
  // All ops move before any is copied, since copies stay with their originals.
  SmallVector<std::pair<const StridedGroup *, Operation *>> anchored;
  for (const StridedGroup &group : plan.groups) {
    auto ops = llvm::map_to_vector(
        group.members, [](AccessOp member) { return member.getOperation(); });
    auto [earliest, latest] =
        std::ranges::minmax(ops, &Operation::isBeforeInBlock);
    if (isa<StoreOp>(latest))
      anchored.emplace_back(&group, latest);
    else if (hoist(group.members.front().getPtr(), earliest))
      anchored.emplace_back(&group, earliest);
  }
  WideAccesses merged;
  std::map<int64_t, RunStarts> starts;
  for (auto [group, anchor] : anchored) {
    Merger merger(*group, cast<AccessOp>(anchor),
                  starts.try_emplace(group->run, group->run).first->second);
    merged[isa<LoadOp>(anchor) ? merger.load() : merger.store()] =
        llvm::map_to_vector<4>(
            group->members, [](AccessOp member) { return *readMark(member); });
    for (AccessOp member : group->members)
      member->erase();
  }
  if (merged.empty())
    return 0;
  markWide(module, merged);
  eraseDeadCode(module);
  return merged.size();
}

template <bool tests> struct MergePass : ModulePass<MergePass<tests>> {
  Pass::Option<bool> disjoint{
      *this, "disjoint",
      llvm::cl::desc("Two arguments overlap only at the same offsets")};

  void transform(ModuleOp module) {
    Plan plan = planMerges(module, disjoint, tests);
    this->findings() = tests && plan.tests.empty() ? 0 : merge(module, plan);
  }
};

} // namespace

StridedAccesses surveyStridedAccesses(ModuleOp module) {
  // `align-sizes` may run first, and then the passes find more.
  auto alignArguments = [](auto &, Value value, AxisInfo::Axes &axes) {
    if (isa<BlockArgument>(value) && integerWidthOf(value) >= 32 &&
        kindOf(value.getParentBlock()->getParentOp()) == OpKind::Func)
      axes[0].divisibility = std::max(axes[0].divisibility, kVectorBytes);
  };
  Plan plan =
      planMerges(module, /*disjoint=*/true, /*mayTest=*/true, alignArguments);
  return {plan.groups.size() > plan.tests.size(), !plan.tests.empty()};
}

std::unique_ptr<NamedPass> createMergeStridedPass() {
  return std::make_unique<MergePass<false>>();
}

std::unique_ptr<NamedPass> createMergeStridedRowsPass() {
  return std::make_unique<MergePass<true>>();
}

} // namespace triton_ext
