// The passes that take a fast version's test out, and join the two versions.
// RunTimeTest.h has the scheme.

#include "Analysis/Frequencies.h"
#include "IR/ControlFlow.h"
#include "IR/DeadCode.h"
#include "IR/Json.h"
#include "IR/Tags.h"
#include "IR/Text.h"
#include "Versions/RunTimeTest.h"

namespace triton_ext {

static Block &bodyOf(ModuleOp module) {
  if (!module)
    refuse("a second module is needed, as the reference");
  if (!mayVersion(module))
    refuse("only a module of one function with one block can have versions");
  return module.getBody()->front().getRegion(0).front();
}

static SmallVector<Operation *> conditionsOf(ModuleOp module) {
  return llvm::filter_to_vector(opsInOrder(module), isCondition);
}

/// Copies all but the terminator of another version's body to before `next`.
static void copyBody(Block &from, Block &kernel, Operation *next) {
  if (from.getArgumentTypes() != kernel.getArgumentTypes())
    refuse("the two modules take different arguments");
  IRMapping mapping;
  mapping.map(from.getArguments(), kernel.getArguments());
  OpBuilder builder(next);
  for (Operation &op : llvm::drop_end(from))
    builder.clone(op, mapping);
}

llvm::json::Value splitTest(ModuleOp module) {
  if (!mayVersion(module) || conditionsOf(module).empty())
    return nullptr;
  OwningOpRef<ModuleOp> test = copyTest(module);
  for (Operation *condition : conditionsOf(module))
    condition->erase();
  eraseDeadCode(module);
  return toJson(printModule(*test));
}

llvm::json::Value insertTest(ModuleOp module) {
  Block &body = bodyOf(module);
  copyBody(bodyOf(Session::of(module.getContext()).reference), body,
           &body.front());
  return nullptr;
}

llvm::json::Value joinVersions(ModuleOp module) {
  ModuleOp other = Session::of(module.getContext()).reference;
  Block &body = bodyOf(module), &otherBody = bodyOf(other);
  Operation *function = body.getParentOp(),
            *otherFunction = otherBody.getParentOp();
  if (module->getAttrDictionary() != other->getAttrDictionary() ||
      function->getAttrDictionary() != otherFunction->getAttrDictionary() ||
      propertiesOf(function) != propertiesOf(otherFunction))
    refuse("the two versions differ in their attributes");
  SmallVector<Operation *> conditions = conditionsOf(module);
  if (conditions.empty() || conditions.back()->getBlock() != &body)
    refuse("the fast version has no test at its start");

  Operation *first = conditions.back()->getNextNode();
  TtirBuilder builder(first, withoutTags(function->getLoc()));
  Value holds;
  for (Operation *condition : conditions) {
    holds = builder.both(holds, condition->getOperand(0));
    condition->erase();
  }
  auto nothing = [] { return TtirBuilder::Values(); };
  Operation *branch = builder.branch(holds, nothing, nothing);
  branch->setDiscardableAttr(kVersionsAttribute,
                             UnitAttr::get(module.getContext()));
  Block &fast = branch->getRegion(0).front();
  fast.getOperations().splice(fast.begin(), body.getOperations(),
                              first->getIterator(), body.back().getIterator());
  copyBody(otherBody, body, &branch->getRegion(1).front().back());
  return nullptr;
}

} // namespace triton_ext
