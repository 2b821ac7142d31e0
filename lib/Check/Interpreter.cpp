#include "Check/Interpreter.h"

#include "Check/Copies.h"
#include "IR/ControlFlow.h"
#include "IR/Memory.h"
#include "Lowering/ReverseScans.h"

#include <cmath>
#include <map>
#include <numeric>

namespace triton_ext {
namespace {

/// The work of an op itself, and of one element of an access.
constexpr int64_t kOpWork = 64, kAccessWork = 4;
/// About the rounding of one float.
constexpr double kNoise = 1e-7;
/// Triton allows no larger tensor.
constexpr unsigned kMaxIndexBits = 20;

struct GiveUp {};

class Interpreter {
public:
  Interpreter(const Inputs &inputs, const Shortcuts &shortcuts)
      : inputs(inputs), shortcuts(shortcuts) {}

  Execution runKernel(Region &body) {
    Tuple arguments;
    for (BlockArgument argument : body.getArguments()) {
      Cell number = argument.getArgNumber();
      if (isTensor(argument))
        throw GiveUp();
      arguments.push_back(Elements::splat(
          inputs.real                         ? inputs.real->arguments[number]
          : holdsPointers(argument.getType()) ? startOf(number)
          : holdsFloats(argument)             ? toCell(0.75 + number / 16.0)
                                  : wrap(inputs.integers[number], argument)));
    }
    run(body, arguments);
    return std::move(execution);
  }

private:
  using Tuple = SmallVector<Elements, 4>;

  /// An op, with what would be slow to look up in each iteration.
  struct Step {
    Operation *op;
    OpKind kind;
    SmallVector<Formula, 1> formulas = {};
    /// The result of an op without operands.
    Elements constant = {};
    bool touchesCopies = false;
  };

  static Cell wrap(Cell number, Value like) {
    unsigned width = integerWidthOf(like);
    return width && width < 64 ? llvm::SignExtend64(number, width) : number;
  }

  Cell startOf(Cell array) const {
    return inputs.arrayShift
               ? (Cell(1) << kArrayBits) + array * *inputs.arrayShift
               : (array + 1) << kArrayBits;
  }

  void spend(int64_t work) {
    if ((execution.work += work) > shortcuts.budget)
      throw GiveUp();
  }

  Step decode(Operation *op) {
    Step step{op, kindOf(op)};
    Value result = op->getNumResults() ? op->getResult(0) : Value();
    if (result && indexBits(shapeOf(result)) > kMaxIndexBits)
      throw GiveUp();
    if (isNamed(op, {"ttg.async_commit_group", "ttg.async_wait"}) ||
        llvm::any_of(llvm::concat<Value>(op->getOperands(), op->getResults()),
                     isBuffer)) {
      step.touchesCopies = true;
    } else if (step.kind == OpKind::Constant) {
      auto real = dyn_cast_or_null<FloatAttr>(constantAttrOf(result));
      step.constant =
          Elements::splat(real ? toCell(real.getValueAsDouble())
                               : wrap(constantOf(result).value_or(0), result));
    } else if (step.kind == OpKind::MakeRange) {
      step.constant = Elements::uninitialized(shapeOf(result)[0] - 1);
      std::iota(&step.constant[0], &step.constant[0] + step.constant.size(),
                rangeStartOf(op));
    } else if (isProgramId(op) || isNumPrograms(op)) {
      step.constant = Elements::splat(
          inputs.real
              ? inputs.real->askGrid(op)
              : inputs.program + isNumPrograms(op) * inputs.otherPrograms);
    } else if (step.kind == OpKind::Elementwise ||
               step.kind == OpKind::Unknown ||
               (step.kind >= OpKind::Trans && step.kind <= OpKind::Dot)) {
      for (OpResult each : op->getResults())
        step.formulas.emplace_back(each);
    }
    return step;
  }

  /// Returns what the region yields.
  Tuple run(Region &region, ArrayRef<Elements> arguments) {
    if (region.empty())
      return {};
    Block *block = &region.front();
    Tuple passed = run(*block, arguments);
    // An early return parts a kernel into blocks.
    while (block->back().getNumSuccessors()) {
      Operation *branch = &block->back();
      if (!llvm::is_contained({OpKind::Branch, OpKind::CondBranch},
                              kindOf(branch)))
        throw GiveUp();
      bool hasCondition = kindOf(branch) == OpKind::CondBranch,
           takesSecond = hasCondition && !passed[0][0];
      block = branch->getSuccessor(takesSecond);
      ArrayRef<Elements> both = ArrayRef(passed).drop_front(hasCondition);
      size_t count = block->getNumArguments();
      passed = run(*block, takesSecond ? both.take_back(count)
                                       : both.take_front(count));
    }
    return passed;
  }

  /// Returns the operands of the block's last op.
  Tuple run(Block &block, ArrayRef<Elements> arguments) {
    if (block.empty() || block.getNumArguments() != arguments.size())
      throw GiveUp();
    auto [entry, isNew] = code.try_emplace(&block);
    if (isNew)
      for (Operation &op : block)
        entry->second.push_back(decode(&op));
    for (auto [argument, value] : llvm::zip(block.getArguments(), arguments))
      values[argument] = value;
    Tuple operands;
    for (const Step &step : entry->second) {
      operands.clear();
      for (Value operand : step.op->getOperands())
        operands.push_back(values.at(operand));
      spend(kOpWork);
      Tuple results = execute(step, operands);
      if (results.size() != step.op->getNumResults())
        throw GiveUp();
      for (auto [result, value] : llvm::zip(step.op->getResults(), results))
        values[result] = std::move(value);
    }
    return operands;
  }

  Tuple execute(const Step &step, ArrayRef<Elements> operands) {
    Operation *op = step.op;
    if (step.constant.cells)
      return {step.constant};
    if (step.touchesCopies)
      return useCopies(op, operands);
    switch (step.kind) {
      using enum OpKind;
    case Splat:
    case Unsplat:
    case Reshape:
    case Convert:
      return {operands[0]};
    case Trans:
      return {operands[0].transposed(shapeOf(op->getOperand(0)),
                                     transposeOrderOf(op))};
    case Join:
      return {join(operands[0], operands[1])};
    case Split:
      return {operands[0].part(false), operands[0].part(true)};
    case ExpandDims:
      return {expandDims(op, operands[0])};
    case Broadcast:
      return {broadcast(op, operands[0])};
    case Reduce:
      return reduce(cast<ReduceOp>(op), operands);
    case Scan:
      return scan(cast<ScanOp>(op), operands);
    case Gather:
      return {gather(operands[0], shapeOf(op->getOperand(0)), operands[1],
                     shapeOf(op->getOperand(1)), axisOf(op))};
    case Load:
      return {load(op, operands)};
    case Store:
      store(op, operands[0], operands[1],
            operands.size() > 2 ? operands[2] : Elements::splat(-1));
      return {};
    case Atomic:
      return {update(cast<AccessOp>(op), operands)};
    case For:
      return loop(op, operands);
    case If:
      return branch(op, operands[0]);
    case Branch:
    case CondBranch:
    case Yield:
    case Return:
      return {};
    case While:
    case Call:
      throw GiveUp();
    case Unknown:
    case Assert:
    case Barrier:
      if (op->getNumRegions() ||
          (isAssume(op) && !operands.empty() && !operands[0][0]))
        throw GiveUp();
      if (inputs.real && step.kind == Assert && !operands.empty())
        execution.failsAssertion |= llvm::is_contained(
            ArrayRef(&operands[0][0], operands[0].size()), 0);
      if (!op->getNumResults() && !isAssume(op))
        execution.effects.push_back(op);
      [[fallthrough]];
    default:
      Tuple results;
      for (const Formula &formula : step.formulas) {
        results.push_back(formula.apply(operands));
        spend(results.back().size());
      }
      return results;
    }
  }

  Tuple useCopies(Operation *op, ArrayRef<Elements> operands) {
    Cell result = 0;
    if (kindOf(op) == OpKind::LocalLoad)
      return {copies.read(operands[0][0])};
    if (roleOf(op) == Role::Free)
      return {};
    if (roleOf(op) == Role::Allocate && operands.empty())
      result = copies.allocate();
    else if (isNamed(op, {"ttg.memdesc_index"}) && operands.size() == 2)
      result = operands[0][0] + operands[1][0];
    else if (isNamed(op, {"ttg.async_copy_global_to_local"}) &&
             operands.size() == 3)
      copies.start(operands[1][0], load(op, {operands[0], operands[2]}));
    else if (isNamed(op, {"ttg.async_commit_group"}))
      copies.commit();
    else if (isNamed(op, {"ttg.async_wait"}))
      copies.wait(integerOf(op, "num").value_or(0));
    else
      throw GiveUp();
    return {Elements::splat(result)};
  }

  Elements expandDims(Operation *op, const Elements &operand) {
    if (operand.varying <= 1 ||
        shapeOf(op->getOperand(0)) != ArrayRef(shortcuts.rows) ||
        axisOf(op) != shortcuts.axis)
      return operand;
    Elements ends = Elements::uninitialized(1);
    ends[0] = operand[0];
    ends[1] = operand[operand.size() - 1];
    return ends;
  }

  static Elements broadcast(Operation *op, Elements elements) {
    Basis left = std::exchange(elements.varying, 0), place = 1;
    for (auto [from, to] :
         llvm::zip(llvm::reverse(shapeOf(op->getOperand(0))),
                   llvm::reverse(shapeOf(op->getResult(0))))) {
      elements.varying |= left % from * place;
      left /= from;
      place *= to;
    }
    return elements;
  }

  /// The combiner takes whole halves of the tensors at once.
  Tuple reduce(ReduceOp op, ArrayRef<Elements> operands) {
    Tuple state(operands);
    Basis axis = op.getAxisBits(), lowest = axis & -axis;
    for (Basis bit = lowest; bit & axis; bit *= 2) {
      SmallVector<Elements, 8> halves;
      for (bool isSet : {false, true})
        for (const Elements &elements : state)
          halves.push_back(elements.half(bit, isSet));
      state = run(op.getCombineOp(), halves);
    }
    bool isDisturbed = inputs.noise != Inputs::Noise::None &&
                       llvm::any_of(opsInOrder(op), isFloatSum);
    for (auto [elements, result] : llvm::zip(state, op->getResults())) {
      if (Basis below = lowest - 1; axis)
        elements.varying = (elements.varying & below) |
                           (elements.varying & ~below) >> std::popcount(axis);
      if (isDisturbed && holdsFloats(result))
        elements = disturb(elements);
    }
    return state;
  }

  /// Each step combines every element with one that is twice as far back.
  Tuple scan(ScanOp op, ArrayRef<Elements> operands) {
    ArrayRef<int64_t> shape = shapeOf(op.getSrc());
    int64_t length = shape[op.getAxis()], back = isReverseScan(op) ? 1 : -1;
    Tuple state(operands);
    for (; std::abs(back) < length; back *= 2) {
      Elements from = Elements::uninitialized(op.getAxisBits()),
               exists = Elements::uninitialized(op.getAxisBits());
      for (int64_t i = 0; i < length; ++i) {
        from[i] = i + back;
        exists[i] = -(0 <= from[i] && from[i] < length);
      }
      Tuple pairs;
      for (const Elements &elements : state)
        pairs.push_back(gather(elements, shape, from, shape, op.getAxis()));
      pairs.append(state);
      for (auto [elements, combined] :
           llvm::zip(state, run(op.getCombineOp(), pairs)))
        elements = select(exists, combined, elements);
    }
    for (auto [elements, result] : llvm::zip(state, op->getResults()))
      if (inputs.noise != Inputs::Noise::None && holdsFloats(result))
        elements = disturb(elements);
    return state;
  }

  Elements disturb(const Elements &sums) {
    Elements result = Elements::uninitialized(sums.varying);
    for (size_t i = 0; i < sums.size(); ++i) {
      double sum = toReal(sums[i]);
      double noise = kNoise * (std::abs(sum) + 1) *
                     (0.5 + scramble(++disturbed) % 1024 / 1024.0);
      if (inputs.noise == Inputs::Noise::FlushToZero)
        sum = std::abs(sum) < kNoise ? 0 : sum;
      else if (sum && std::isfinite(sum))
        sum += inputs.noise == Inputs::Noise::Up ? noise : -noise;
      result[i] = toCell(sum);
    }
    return result;
  }

  /// Floats lie between -1 and 3. Integers are small, and often zero.
  Cell initialValue(Address address, bool isFloat) const {
    if (inputs.real && !isFloat)
      return inputs.real->integerAt(address.pointer(), 1 << address.sizeBits());
    if (inputs.outlier && address == inputs.outlierAt)
      return isFloat ? toCell(inputs.outlier) : inputs.outlier;
    if (inputs.hasTies)
      return isFloat ? toCell(1) : 1;
    uint64_t hash = scramble(address.page * Address::kPageSize + address.slot);
    return isFloat ? toCell(hash * 0x1p-30 - 1) : hash % 4 ? hash / 4 % 61 : 0;
  }

  bool isRecent(const AccessedPage *page, Address address) const {
    return page && page->isRecent(address.slot, execution.effects.size());
  }

  Elements load(Operation *op, ArrayRef<Elements> operands) {
    // A copy to shared memory has only its pointers to tell the type.
    StringRef pointee = pointeeName(op->getOperand(0).getType());
    bool isFloat = pointee.starts_with("f") || pointee.starts_with("bf");

    Elements mask = operands.size() > 1 ? operands[1] : Elements::splat(-1);
    // Without `other`, stock gives zeros, and kernels rely on that.
    Elements other = operands.size() > 2 ? operands[2] : Elements::splat(0);
    if (!mask.varying && !mask[0])
      return other;
    Elements pointers = operands[0].spreadOver(mask.varying);
    Elements active = mask.spreadOver(mask.varying ? pointers.varying : 0);
    Elements result = Elements::uninitialized(pointers.varying);
    spend(kAccessWork * result.size());
    unsigned sizeBits =
        llvm::Log2_32(pointeeBytes(op->getOperand(0).getType()));
    uint64_t page = ~uint64_t(0);
    AccessedPage *accessed = nullptr;
    const StoredPage *stored = nullptr;
    for (size_t i = 0, size = result.size(); i < size; ++i) {
      result[i] = 0;
      if (!active[active.varying ? i : 0])
        continue;
      Address address = Address::of(pointers[i], sizeBits);
      if (std::exchange(page, address.page) != address.page) {
        (accessed = &execution.loads[page])->op = op;
        auto found = execution.stores.find(page);
        stored = found == execution.stores.end() ? nullptr : &found->second;
      }
      accessed->touch(address.slot, execution.effects.size());
      execution.unorderedAccesses += isRecent(stored, address);
      bool isStored = stored && stored->slots >> address.slot & 1;
      accessed->slotsReadFirst |= !isStored << address.slot;
      result[i] = isStored ? stored->cells[address.slot]
                           : initialValue(address, isFloat);
    }
    if (unsigned width = 8 << sizeBits; !isFloat && width < 64)
      for (size_t i = 0, size = result.size(); i < size; ++i)
        result[i] = llvm::SignExtend64(result[i], width);
    return select(mask, result, other);
  }

  void store(Operation *op, Elements pointers, Elements data, Elements mask) {
    Basis varying = pointers.varying | data.varying | mask.varying;
    for (Elements *operand : {&pointers, &data, &mask})
      *operand = operand->spreadOver(varying);
    spend(kAccessWork * data.size());
    unsigned sizeBits =
        llvm::Log2_32(pointeeBytes(op->getOperand(0).getType()));
    uint64_t page = ~uint64_t(0);
    StoredPage *stored = nullptr;
    const AccessedPage *loaded = nullptr;
    for (size_t i = 0, size = data.size(); i < size; ++i) {
      if (!mask[i])
        continue;
      Address address = Address::of(pointers[i], sizeBits);
      if (std::exchange(page, address.page) != address.page) {
        (stored = &execution.stores[page])->op = op;
        auto found = execution.loads.find(page);
        loaded = found == execution.loads.end() ? nullptr : &found->second;
      }
      execution.unorderedAccesses +=
          isRecent(stored, address) || isRecent(loaded, address);
      stored->touch(address.slot, execution.effects.size());
      stored->cells[address.slot] = data[i];
    }
  }

  /// Every atomic adds its operand, which shows how often it ran.
  Elements update(AccessOp op, ArrayRef<Elements> operands) {
    if (operands.size() < 2)
      throw GiveUp();
    Elements mask = op.getMask() ? operands[2] : Elements::splat(-1);
    Basis all = (Basis(1) << indexBits(op.getShape())) - 1;
    Elements old = load(op, {operands[0], mask}).spreadOver(all),
             terms = operands[1].spreadOver(all),
             sums = Elements::uninitialized(all);
    for (size_t i = 0; i < sums.size(); ++i)
      sums[i] = holdsFloats(op->getResult(0))
                    ? toCell(toReal(old[i]) + toReal(terms[i]))
                    : uint64_t(old[i]) + terms[i];
    store(op, operands[0], sums, mask);
    return old;
  }

  Tuple loop(Operation *op, ArrayRef<Elements> operands) {
    Cell lower = operands[0][0], upper = operands[1][0], step = operands[2][0];
    if (step <= 0 ||
        std::abs(double(lower)) + std::abs(double(upper)) + step > 0x1p60)
      throw GiveUp();
    auto [from, to] = shortcuts.jumps.lookup(op);
    int64_t trips = llvm::divideCeilSigned(upper - lower - (to - from), step);
    if (opsOfType<ForOp>(op).size() == 1)
      execution.mostTrips = std::max(execution.mostTrips, trips);
    Tuple state(operands.drop_front(3));
    for (Cell start = lower; start < upper; start += step) {
      if (start == from)
        start = to;
      int64_t work = execution.work;
      state.insert(state.begin(), Elements::splat(start));
      state = run(op->getRegion(0), state);
      // A run that cannot finish stops at once.
      if (double(execution.work - work) * --trips > shortcuts.budget)
        throw GiveUp();
    }
    return state;
  }

  /// In a combiner, the condition may differ between elements.
  Tuple branch(Operation *op, const Elements &condition) {
    if (!condition.varying)
      return run(op->getRegion(!condition[0]), {});
    Tuple taken = run(op->getRegion(0), {}), other = run(op->getRegion(1), {});
    for (auto [result, value] : llvm::zip(taken, other))
      result = select(condition, result, value);
    return taken;
  }

  const Inputs &inputs;
  const Shortcuts &shortcuts;
  std::map<Block *, std::vector<Step>> code;
  DenseMap<Value, Elements> values;
  Execution execution;
  Copies copies;
  uint64_t disturbed = 0;
};

} // namespace

std::string Address::describe() const {
  int64_t array = arrayAt(pointer());
  return ("element " +
          Twine((pointer() - ((array + 1) << kArrayBits)) >> sizeBits()) +
          " of argument " + Twine(array))
      .str();
}

bool Execution::hasLoaded(Address address) const {
  return loads.lookup(address.page).slots >> address.slot & 1;
}

std::optional<Cell> Execution::stored(Address address) const {
  auto found = stores.find(address.page);
  if (found == stores.end() || !(found->second.slots >> address.slot & 1))
    return std::nullopt;
  return found->second.cells[address.slot];
}

std::optional<Execution> interpret(Operation *function, const Inputs &inputs,
                                   const Shortcuts &shortcuts) try {
  return Interpreter(inputs, shortcuts).runKernel(function->getRegion(0));
} catch (const GiveUp &) {
  return std::nullopt;
}

} // namespace triton_ext
