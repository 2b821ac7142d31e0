// The passes that only report what one of our analyses finds. Passes.def says
// what each is for.

#include "IR/Allocation.h"
#include "IR/Json.h"
#include "IR/Text.h"
#include "Lowering/Moves.h"
#include "Observable/Rounding.h"
#include "Order/Order.h"

namespace triton_ext {
namespace {

namespace json = llvm::json;

struct DescribeOpsPass : ModulePass<DescribeOpsPass> {
  ListOption<std::string> names{*this, "names", llvm::cl::desc("The ops")};

  void transform(ModuleOp) {
    constexpr StringLiteral kWords[] = {"ruled", "kept", "stock's", "unlisted"};
    json::Object described;
    for (const std::string &name : names)
      described[name] = kWords[unsigned(infoOf(name).treatment)];
    findings() = std::move(described);
  }
};

/// Triton's allocation has the last word on whether shared memory is used.
StringRef loweringName(Operation *convert, const Layout *from,
                       const Layout *to) {
  std::optional<Conversion::Kind> kind =
      loweringOf(convert->getResult(0), from, to);
  if (placeOf(convert))
    return kind == Conversion::WarpShared ? "shared memory, warp sync"
           : kind == Conversion::ClusterShared
               ? "shared memory, cluster barriers"
               : "shared memory, barriers";
  if (!kind)
    return "registers or shuffles";
  return kind == Conversion::Registers ? "registers" : "shuffles";
}

} // namespace

std::unique_ptr<NamedPass> createDescribeOpsPass() {
  return std::make_unique<DescribeOpsPass>();
}

json::Value describeLayouts(ModuleOp module) {
  Layouts layouts(module.getContext());
  json::Array described;
  for (Operation &function : *module.getBody())
    for (Region &body : function.getRegions())
      for (BlockArgument argument : body.getArguments())
        described.push_back(basesToJson(layouts.of(argument)));
  return described;
}

json::Value listThreadOrdered(ModuleOp module) {
  Layouts layouts(module.getContext());
  json::Array numbers;
  for (auto [mark, threads, hasNoBarriers] :
       findThreadOrderedAccesses({module, readMarks(module)}, layouts)) {
    numbers.push_back(mark);
    numbers.push_back(threads);
    numbers.push_back(int(hasNoBarriers));
  }
  return numbers;
}

json::Value listEquivalentReduces(ModuleOp module) {
  return json::Array(flatten(findEquivalentReduces(module)));
}

json::Value listBarriers(ModuleOp module) {
  Layouts layouts(module.getContext());
  Target target = Target::of(module);
  json::Array entries;
  for (Operation &function : *module.getBody()) {
    Barriers barriers(&function, layouts, target,
                      [](Operation *) { return false; });
    for (Operation *op : opsInOrder(&function)) {
      Fence fence = std::max(barriers.before(op), barriers.after(op));
      if (fence == Fence::None)
        continue;
      json::Object entry = toJson(op);
      entry["sure"] = isCertain(fence);
      entries.push_back(std::move(entry));
    }
  }
  return entries;
}

json::Value listConverts(ModuleOp module) {
  Layouts layouts(module.getContext());
  json::Array entries;
  for (Operation *op : opsInOrder(module)) {
    if (!changesLayout(op) && kindOf(op) != OpKind::LocalLoad)
      continue;
    Value result = op->getResult(0);
    const Layout *from = layouts.of(op->getOperand(0)),
                 *to = layouts.of(result);
    json::Object entry = describeMove(result, from, to, layouts);
    entry["source"] = toJson(op->getLoc());
    entry["input"] = toJson(originOf(op->getOperand(0)));
    entry["lowering"] = from ? loweringName(op, from, to) : "buffer";
    entries.push_back(std::move(entry));
  }
  return entries;
}

/// IR/Allocation.h explains probes.
json::Value writeProbes(ModuleOp module) {
  OwningOpRef<ModuleOp> probes = createProbes(module);
  return probes->getBody()->empty() ? "" : printModule(*probes);
}

json::Value readProbes(ModuleOp module) {
  json::Array sizes, rows;
  for (Operation &probe : *module.getBody()) {
    Extent extent = readProbe(&probe);
    sizes.push_back(extent.size);
    if (extent.rows)
      rows.push_back(extent.rows);
  }
  return json::Object{{"sizes", std::move(sizes)}, {"rows", std::move(rows)}};
}

} // namespace triton_ext
