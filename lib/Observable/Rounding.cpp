#include "Observable/Rounding.h"

#include <set>

namespace triton_ext {

static constexpr OpKind kTransparent[] = {OpKind::Convert, OpKind::ExpandDims};

EquivalentReduces findEquivalentReduces(ModuleOp module,
                                        const Exposures &exposures,
                                        Layouts &layouts, Detail detail) {
  // A pass may have split one reduce into several, or copied it.
  std::map<uint64_t, std::set<Tree>> trees;
  for (Operation *op : opsInOrder(module))
    if (auto found = exposures.find(op);
        found != exposures.end() && found->second.rounds)
      trees[found->second.id].insert(treeOf(op, layouts, detail));

  EquivalentReduces equivalent;
  std::map<std::set<Tree>, size_t> classes;
  for (const auto &[id, own] : trees) {
    auto [entry, isNew] = classes.try_emplace(own, equivalent.size());
    (isNew ? equivalent.emplace_back() : equivalent[entry->second])
        .push_back(id);
  }
  llvm::erase_if(equivalent,
                 [](ArrayRef<uint64_t> ids) { return ids.size() < 2; });
  return equivalent;
}

EquivalentReduces findEquivalentReduces(ModuleOp module) {
  Layouts layouts(module.getContext());
  return findEquivalentReduces(module, readExposures(module), layouts,
                               Detail::Positions);
}

SmallVector<SmallVector<Operation *>> opsOf(const EquivalentReduces &classes,
                                            ModuleOp module,
                                            const Exposures &exposures) {
  OpsById byId = groupById(module, exposures);
  return llvm::map_to_vector(classes, [&](ArrayRef<uint64_t> ids) {
    SmallVector<Operation *> ops;
    for (uint64_t id : ids)
      for (Operation *op : byId[id])
        if (exposures.at(op).rounds)
          ops.push_back(op);
    return ops;
  });
}

SmallVector<uint64_t> flatten(const EquivalentReduces &equivalent) {
  SmallVector<uint64_t> flat;
  for (const auto &ids : equivalent) {
    flat.append(ids);
    flat.push_back(0);
  }
  return flat;
}

EquivalentReduces unflatten(ArrayRef<uint64_t> ids) {
  EquivalentReduces equivalent(1);
  for (uint64_t id : ids)
    if (id)
      equivalent.back().push_back(id);
    else
      equivalent.emplace_back();
  return equivalent;
}

bool isSoleTermOfAccumulator(Operation *reduce) {
  auto loop = dyn_cast<ForOp>(reduce->getParentOp());
  OpOperand *term = loop && reduce->getNumResults() == 1
                        ? soleUseOf(reduce->getResult(0), kTransparent)
                        : nullptr;
  if (!term || term->getOwner()->getNumOperands() != 2 ||
      kindOf(term->getOwner()) != OpKind::Elementwise)
    return false;
  Operation *update = term->getOwner();
  OpOperand *yielded = soleUseOf(update->getResult(0), kTransparent);
  if (!yielded || yielded->getOwner() != &reduce->getBlock()->back())
    return false;
  Value total = loop.getRegionIterArgs()[yielded->getOperandNumber()];
  Value other = stripConverts(update->getOperand(1 - term->getOperandNumber()));
  Operation *scaling = other.getDefiningOp();
  return other == total ||
         (isFloatProduct(scaling) &&
          llvm::any_of(scaling->getOperands(), [&](Value factor) {
            return stripConverts(factor) == total;
          }));
}

bool addsSharedProduct(Operation *op) {
  return isFloatSum(op) && llvm::any_of(op->getOperands(), [](Value operand) {
           Operation *product = producerOf(operand);
           return isFloatProduct(product) &&
                  !soleUseOf(product->getResult(0), kTransparent);
         });
}

} // namespace triton_ext
