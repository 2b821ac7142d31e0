#include "Restructure/Sampler.h"

#include "IR/Edits.h"
#include "IR/TileBuilder.h"
#include "Observable/Facts.h"

#include <set>

namespace triton_ext {

/// Bounds the search, and the depth of `take`.
static constexpr size_t kMaxParts = 256;

static bool isWhole(const Sample &sample) {
  return llvm::all_of(sample.steps, [](int64_t step) { return step == 1; });
}

/// Without them, Triton might no longer vectorise along the other dimensions.
static bool hasHintsToLose(Value value) {
  return llvm::count_if(shapeOf(value), [](int64_t size) { return size > 1; }) >
             1 &&
         llvm::any_of(kAxisHints, [&](auto hint) {
           return !hintOf(value, hint.first).empty();
         });
}

Shape Sample::shape() const {
  Shape result(shapeOf(value));
  for (auto [size, step] : llvm::zip(result, steps))
    size /= step;
  return result;
}

bool Sample::operator<(const Sample &other) const {
  return value == other.value ? steps < other.steps
                              : std::less<>()(value.getAsOpaquePointer(),
                                              other.value.getAsOpaquePointer());
}

std::optional<SmallVector<Sample>>
Sampler::partsOf(const Sample &sample) const {
  Value value = sample.value;
  Shape steps = sample.steps;
  // Other encodings may not fit a smaller tile.
  if (layouts.of(value)->encoding->unsliced().kind != Encoding::Blocked ||
      hasHintsToLose(value))
    return std::nullopt;
  // The tags about unproved facts describe the whole tile only.
  if (Operation *op = value.getDefiningOp(); op && reliesOnUnprovedFact(op))
    return std::nullopt;
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    if (!ForOp::owning(argument))
      return std::nullopt;
    auto [initial, yielded] = sourcesOf(argument);
    return {{{initial->get(), steps}, {yielded->get(), steps}}};
  }
  Operation *op = value.getDefiningOp();
  switch (kindOf(op)) {
  case OpKind::Constant:
  case OpKind::MakeRange:
  case OpKind::Splat:
  case OpKind::Convert:
    break;
  case OpKind::Elementwise:
    if (op->getNumResults() != 1 || op->getNumRegions() || isInlineAssembly(op))
      return std::nullopt;
    break;
  case OpKind::Load:
    if (loads.lookup(op).first != steps)
      return std::nullopt;
    break;
  case OpKind::ExpandDims:
    steps.erase(steps.begin() + axisOf(op));
    break;
  case OpKind::Broadcast:
    for (auto [step, size] : llvm::zip(steps, shapeOf(op->getOperand(0))))
      step = std::min(step, size);
    break;
  case OpKind::Trans:
    steps = untranspose(op, steps);
    break;
  default:
    return std::nullopt;
  }
  SmallVector<Sample> parts;
  for (Value operand : op->getOperands())
    parts.push_back({operand, isTensor(operand) ? steps : Shape()});
  return parts;
}

bool Sampler::canTake(const Sample &sample) const {
  std::set<Sample> seen;
  SmallVector<Sample> pending = {sample};
  while (!pending.empty()) {
    Sample next = pending.pop_back_val();
    if (isWhole(next) || !seen.insert(next).second)
      continue;
    std::optional<SmallVector<Sample>> parts = partsOf(next);
    if (!parts || seen.size() > kMaxParts)
      return false;
    pending.append(*parts);
  }
  return true;
}

bool Sampler::allowLoad(Operation *load, const Shape &steps,
                        const Layout *layout) {
  loads[load] = {steps, layout};
  if (canTake({load->getResult(0), steps}))
    return true;
  loads.erase(load);
  return false;
}

Value Sampler::take(const Sample &sample) {
  if (isWhole(sample))
    return sample.value;
  if (auto found = taken.find(sample); found != taken.end())
    return found->second;
  SmallVector<Sample> parts = *partsOf(sample);
  return isa<BlockArgument>(sample.value) ? takeCarried(sample, parts)
                                          : takeResult(sample, parts);
}

Value Sampler::takeCarried(const Sample &sample, ArrayRef<Sample> parts) {
  Value initial = take(parts[0]);
  // Around an outer loop, that may have led back here.
  if (auto found = taken.find(sample); found != taken.end())
    return found->second;
  Block *body = cast<BlockArgument>(sample.value).getOwner();
  BlockArgument carried =
      body->addArgument(initial.getType(), sample.value.getLoc());
  appendSources(body->getParentOp(), initial, carried);
  loops.insert(body->getParentOp());
  taken[sample] = carried;
  Value next = take(parts[1]);
  sourcesOf(carried)[1]->set(next);
  return carried;
}

Value Sampler::takeResult(const Sample &sample, ArrayRef<Sample> parts) {
  auto operands = llvm::map_to_vector(
      parts, [&](const Sample &part) { return take(part); });
  // Around a loop, those may have led back here.
  Value &result = taken[sample];
  if (result)
    return result;
  Operation *op = sample.value.getDefiningOp();
  auto type =
      cast<RankedTensorType>(sample.value.getType()).clone(sample.shape());
  TileBuilder builder(layouts, op, op->getLoc());
  if (kindOf(op) == OpKind::MakeRange)
    return result = builder.range(type, rangeStartOf(op), sample.steps[0]);
  if (kindOf(op) == OpKind::Broadcast && operands[0].getType() == type)
    return result = operands[0];
  if (kindOf(op) == OpKind::Load) {
    const Layout *layout = loads.at(op).second;
    for (Value &operand : operands)
      operand = builder.convert(operand, layout);
    Value loaded = builder.copy(op, operands, layouts.retype(type, layout));
    return result = builder.convert(
               loaded,
               layouts.get(layouts.of(sample.value)->encoding, sample.shape()));
  }
  result = builder.copy(op, operands, sample.value.getType());
  setType(result, type);
  return result;
}

void Sampler::finish() {
  for (Operation *loop : loops)
    recreateWithResults(loop, SmallVector<Value>(loop->getResults()));
}

} // namespace triton_ext
