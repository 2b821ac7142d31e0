// Compares two TTIR kernels by running both. Check.h says what that shows.

#include "Check/Difference.h"
#include "Check/Interpreter.h"
#include "Check/Versions.h"
#include "IR/Dependencies.h"
#include "Versions/RunTimeTest.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <numeric>

namespace triton_ext {
namespace {

/// In elements computed, which take about a nanosecond each: the limits for a
/// run, for one that confirms a difference, and for starting an optional trial.
constexpr int64_t kBudget = 1 << 24, kConfirmingBudget = 1 << 28,
                  kOptionalBudget = 1 << 19;
constexpr double kRelativeError = 1e-6, kAbsoluteError = 1e-12;
/// A difference counts if it is this many times what noise can do.
constexpr double kNoiseMargin = 10;
constexpr int kOutlier = 100;
/// How many sets of arguments are tried on a run-time test.
constexpr unsigned kTestTries = 512;

struct Runs {
  Execution before, after;
};

/// An element that only the original loads, although it never stores there.
std::optional<Address> findUnread(const Runs &runs) {
  std::optional<Address> first;
  forEachExtra(runs.before.loads, runs.after.loads, [&](auto, Address address) {
    if (!first && !runs.before.stored(address))
      first = address;
  });
  return first;
}

double distance(std::optional<Cell> a, std::optional<Cell> b, bool isFloat) {
  if (a == b)
    return 0;
  if (!a || !b || !isFloat)
    return INFINITY;
  double gap = std::abs(toReal(*a) - toReal(*b));
  // Whether a sum of infinities is NaN depends on how it is grouped.
  bool isOpen = !std::isfinite(toReal(*a)) && !std::isfinite(toReal(*b));
  return isOpen ? 0 : std::isnan(gap) ? INFINITY : gap;
}

/// Throws the first difference in `runs` that none of the `noisy` ones explain.
void compare(const Runs &runs, ArrayRef<Runs> noisy) {
  auto isSteady = [&](auto holds) { return llvm::all_of(noisy, holds); };
  forEachExtra(runs.after.loads, runs.before.loads, [&](auto op, Address at) {
    if (isSteady([&](const Runs &other) {
          return other.after.hasLoaded(at) && !other.before.hasLoaded(at);
        }))
      throw Difference{op, "loads " + at.describe() +
                               ", which the original does not"};
  });

  auto compareStored = [&](Operation *op, Address at, std::optional<Cell> old,
                           std::optional<Cell> now, bool isFloat) {
    double gap = distance(old, now, isFloat),
           expected = toReal(old.value_or(0));
    if (!gap || (isFloat && old && now &&
                 (std::isnan(expected) ||
                  gap < kRelativeError * std::abs(expected) + kAbsoluteError)))
      return;
    if (!isSteady([&](const Runs &other) {
          return kNoiseMargin *
                     std::max(distance(old, other.before.stored(at), isFloat),
                              distance(now, other.after.stored(at), isFloat)) <
                 gap;
        }))
      return;
    if (!old || !now)
      throw Difference{op, now ? "stores to " + at.describe() +
                                     ", which the original does not"
                               : "no longer stores to " + at.describe()};
    auto text = [&](Cell cell) {
      return isFloat ? llvm::formatv("{0:e7}", toReal(cell)).str()
                     : std::to_string(cell);
    };
    std::optional<Address> unread = findUnread(runs);
    throw Difference{
        op, "stores " + text(*now) + " instead of " + text(*old) + " to " +
                at.describe() +
                (unread ? ", and nothing loads " + unread->describe() : "")};
  };
  forEachExtra(runs.before.stores, runs.after.stores, [&](auto op, Address at) {
    compareStored(op, at, runs.before.stored(at), std::nullopt,
                  holdsFloats(op->getOperand(1)));
  });
  for (const auto &[page, now] : runs.after.stores) {
    StoredPage old = runs.before.stores.lookup(page);
    bool isFloat = holdsFloats(now.op->getOperand(1));
    for (unsigned slot = 0; slot < Address::kPageSize; ++slot)
      if (now.slots >> slot & 1)
        compareStored(now.op, {page, slot},
                      old.slots >> slot & 1 ? std::optional(old.cells[slot])
                                            : std::nullopt,
                      now.cells[slot], isFloat);
  }

  for (auto [old, now] :
       llvm::zip_longest(runs.before.effects, runs.after.effects))
    if ((!old || !now || (*old)->getName() != (*now)->getName()) &&
        isSteady([&](const Runs &other) {
          return other.before.effects == runs.before.effects &&
                 other.after.effects == runs.after.effects;
        }))
      throw Difference{old ? *old : *now,
                       old ? "was dropped or moved" : "was added"};
}

bool agree(const Runs &runs) try {
  compare(runs, {});
  return true;
} catch (const Difference &) {
  return false;
}

size_t branchesOf(Operation *function) {
  return llvm::count_if(function->getRegion(0).getOps(), [](Operation &op) {
    return kindOf(&op) == OpKind::If;
  });
}

class Trials {
public:
  Trials(Operation *before, Operation *after)
      : before(before), after(after), loops(opsOfType<ForOp>(before)) {
    shortcuts.budget = kBudget;
    if (llvm::any_of(opsInOrder(after), isCondition))
      test = copyTest(after->getParentOfType<ModuleOp>());
    SmallVector<ForOp> newLoops = opsOfType<ForOp>(after);
    if (loops.size() == newLoops.size())
      for (auto [old, now] : llvm::zip(loops, newLoops))
        skipMiddle(old, now);
    for (ForOp loop : loops)
      survey(loop);
    for (ForOp loop : newLoops)
      if (!constantOf(loop.getUpperBound()))
        widest = std::max(widest, stepOf(loop));
  }

  bool findsPassingArguments() const {
    return passesTest(inputsFor(usualLength()));
  }

  void run() {
    int64_t length = usualLength();
    // Program zero hides wrong offsets, and the last one shows a wrong branch.
    bool hasNewBranch = branchesOf(before) != branchesOf(after);
    program = std::max<int64_t>(
        hasNewBranch ? programPastMasks(inputsFor(length)) - 1 : 1, 0);
    std::optional<Runs> first = attempt(inputsFor(length));
    // Where a loop's bound is a product of arguments, those must be smaller.
    while (!first && !lengths.empty() && length > 3)
      first = attempt(inputsFor(length = std::sqrt(length)));
    if ((!first || first->before.stores.empty()) && std::exchange(program, 0))
      first = attempt(inputsFor(length));
    if (!first)
      return;
    Inputs usual = inputsFor(length);
    auto attemptOutliers = [&](Address address) {
      Inputs inputs = usual;
      inputs.outlierAt = address;
      for (int sign : {1, -1}) {
        inputs.outlier = sign * kOutlier;
        attempt(inputs);
      }
    };
    // A maximum that misses an element is wrong only if that one is largest.
    if (std::optional<Address> unread = findUnread(*first))
      attemptOutliers(*unread);
    if (!lengths.empty())
      for (int64_t shorter : {int64_t(0), width / 2 - 1, width})
        attempt(inputsFor(std::min(shorter, length)));

    auto isCheap = [&] { return work < kOptionalBudget; };
    Inputs outside = usual, tied = usual;
    outside.program = programPastMasks(usual);
    if (outside.program && (hasNewBranch || isCheap()))
      attempt(outside);
    // An arg-extreme depends on which element wins.
    if (llvm::none_of(opsOfType<ReduceOp>(before), [](ReduceOp reduce) {
          return reduce->getNumResults() > 1 &&
                 llvm::any_of(reduce->getResults(), integerWidthOf);
        }))
      return;
    tied.hasTies = true;
    if (isCheap())
      attempt(tied);
    for (auto [page, loaded] : llvm::reverse(first->before.loads))
      if (isCheap() && loaded.op->getParentOp() != before)
        return attemptOutliers({page, llvm::Log2_32(loaded.slots)});
  }

private:
  /// Several tiles, and part of one.
  int64_t usualLength() const {
    return 2 * std::max(widest, width) + width + width / 2 + 1;
  }

  static int64_t stepOf(ForOp loop) {
    return std::clamp<int64_t>(constantOf(loop.getStep()).value_or(1), 1,
                               1 << 20);
  }

  /// Makes two loops skip the same positions, between the first and the last
  /// iteration of each.
  void skipMiddle(ForOp old, ForOp now) {
    int64_t lower = INT32_MIN, upper = INT32_MAX, step = 1;
    for (ForOp loop : {old, now}) {
      auto first = constantOf(loop.getLowerBound()),
           end = constantOf(loop.getUpperBound());
      if (!first || !end || *first < 0 || *first > INT32_MAX ||
          constantOf(loop.getStep()) != stepOf(loop) || *first % stepOf(loop))
        return;
      lower = std::max(lower, *first);
      upper = std::min(upper, *end);
      step = std::lcm(step, stepOf(loop));
    }
    int64_t from = (lower / step + 1) * step;
    if (upper > from)
      shortcuts.jumps[old] =
          shortcuts.jumps[now] = {from, (upper - 1) / step * step};
  }

  /// Notes which arguments bound the loop, and which rows its tiles have.
  void survey(ForOp loop) {
    int64_t step = stepOf(loop);
    bool isTiled = step > 1 && opsOfType<ForOp>(loop).size() == 1;
    for (unsigned bound = 0; bound < 3; ++bound)
      for (Value value : dependenciesOf(loop->getOperand(bound)))
        if (isa<BlockArgument>(value) && integerWidthOf(value) &&
            value.getParentBlock()->getParentOp() == before) {
          (isTiled && bound == 1 ? lengths : counts).insert(value);
          width = std::max(width, step);
        }
    for (AccessOp access : opsOfType<AccessOp>(loop))
      if (ArrayRef<int64_t> shape = access.getShape(); shape.size() == 2)
        for (unsigned axis : {1, 0})
          if (shape[axis] == step && shape[1 - axis] > shortcuts.rows) {
            shortcuts.rows = shape[1 - axis];
            shortcuts.axis = axis;
          }
  }

  /// Tiled loops get rows of about that `length`, and other loops a few
  /// iterations. The other integers are larger, so that masks on them hold.
  Inputs inputsFor(int64_t length) const {
    Inputs inputs;
    inputs.program = program;
    int64_t spacious = 4 * std::max(widest, width) + 67;
    for (BlockArgument argument : before->getRegion(0).getArguments()) {
      int64_t value = counts.contains(argument) ? 3
                      : lengths.contains(argument)
                          ? length
                          : spacious + argument.getArgNumber();
      inputs.integers.push_back(asHinted(argument, value));
    }
    return passingTest(inputs);
  }

  bool passesTest(const Inputs &inputs) const {
    return !test ||
           interpret(&test.get().getBody()->front(), inputs, shortcuts);
  }

  /// Arguments on which a fast version runs, if any are found. Most become
  /// round numbers. The later the try, the more of those that bound no tiled
  /// loop become small, as sides are, or large, or equal, as strides are.
  Inputs passingTest(const Inputs &usual) const {
    constexpr int64_t kRound = 12;
    constexpr unsigned kMaxDoublings = 16;
    uint64_t draws = 0;
    auto below = [&](uint64_t end) { return scramble(++draws) % end; };
    Inputs inputs = usual;
    for (unsigned tries = 0; tries < kTestTries; ++tries) {
      if (passesTest(inputs))
        return inputs;
      for (BlockArgument argument : before->getRegion(0).getArguments()) {
        int64_t value = usual.integers[argument.getArgNumber()];
        bool isFree = !lengths.contains(argument) && below(64) < tries;
        bool isStride = isFree && tries % 2 && !counts.contains(argument);
        if (isFree)
          value = 1 + below(std::min(value, 4 * kRound));
        value = below(4) ? llvm::alignTo(value, kRound) : value + below(kRound);
        if (isStride)
          value = below(2) ? value << below(kMaxDoublings)
                           : inputs.integers[below(inputs.integers.size())];
        inputs.integers[argument.getArgNumber()] = asHinted(argument, value);
      }
    }
    return usual;
  }

  static int64_t asHinted(Value argument, int64_t value) {
    for (int64_t divisor : hintOf(argument, kDivisibility))
      value = llvm::alignTo(value, std::max<int64_t>(divisor, 1));
    return value;
  }

  /// The largest number that anything made of a program id is compared with.
  int64_t programPastMasks(const Inputs &inputs) const {
    int64_t largest = 0;
    for (Operation *op : opsInOrder(before)) {
      if (arithmeticOf(op) != Arithmetic::Compare ||
          llvm::none_of(dependenciesOf(op->getResult(0)), [](Value value) {
            return isProgramId(value.getDefiningOp());
          }))
        continue;
      for (Value operand : op->getOperands())
        largest = std::max(largest, constantOf(operand).value_or(0));
      for (Value value : dependenciesOf(op->getResult(0)))
        if (auto argument = dyn_cast<BlockArgument>(value);
            argument && integerWidthOf(value) &&
            argument.getOwner()->getParentOp() == before)
          largest = std::max(largest, inputs.integers[argument.getArgNumber()]);
    }
    return std::min<int64_t>(largest, 1 << 30);
  }

  std::optional<Runs> runBoth(const Inputs &inputs, const Shortcuts &how) {
    std::optional<Execution> old = interpret(before, inputs, how), now;
    if (!old || !(now = interpret(after, inputs, how)))
      return std::nullopt;
    work += old->work + now->work;
    return Runs{std::move(*old), std::move(*now)};
  }

  std::optional<Runs> attempt(const Inputs &inputs) {
    std::optional<Runs> runs = runBoth(inputs, shortcuts);
    if (runs && !agree(*runs))
      confirm(inputs);
    return runs;
  }

  /// A difference may come from a shortcut or from rounding. It stands if it is
  /// there without the first, and is far more than noise can make of the
  /// second.
  void confirm(Inputs inputs) {
    Shortcuts none;
    none.budget = kConfirmingBudget;
    std::vector<Runs> all;
    using enum Inputs::Noise;
    for (Inputs::Noise noise : {None, Up, Down, FlushToZero}) {
      inputs.noise = noise;
      std::optional<Runs> runs = runBoth(inputs, none);
      if (!runs || (noise == None && agree(*runs)))
        return;
      all.push_back(std::move(*runs));
    }
    try {
      compare(all.front(), ArrayRef(all).drop_front());
    } catch (Difference &difference) {
      difference.reason += " (in program " + std::to_string(inputs.program);
      for (Value length : lengths) {
        unsigned number = cast<BlockArgument>(length).getArgNumber();
        difference.reason += llvm::formatv(", with {0} for argument {1}",
                                           inputs.integers[number], number);
      }
      difference.reason += ")";
      throw;
    }
  }

  Operation *before, *after;
  /// The run-time test of `after`, if it has one.
  OwningOpRef<ModuleOp> test;
  SmallVector<ForOp> loops;
  /// The arguments that give the end of a tiled loop, and any other bound.
  SetVector<Value> lengths, counts;
  /// The largest step of a loop with such bounds, before and after.
  int64_t width = 2, widest = 0;
  Shortcuts shortcuts;
  int64_t program = 1, work = 0;
};

} // namespace

bool findsPassingArguments(ModuleOp fast) {
  if (!mayVersion(fast))
    return true;
  Operation *function = &fast.getBody()->front();
  return Trials(function, function).findsPassingArguments();
}

void compareByRunning(ModuleOp before, ModuleOp after) {
  for (auto [old, now] :
       llvm::zip_longest(llvm::make_pointer_range(*before.getBody()),
                         llvm::make_pointer_range(*after.getBody()))) {
    if (!old || !now || (*old)->getName() != (*now)->getName())
      throw Difference{old ? *old : *now, "was added or dropped"};
    if (kindOf(*old) != OpKind::Func)
      continue;
    if (!llvm::equal((*old)->getRegion(0).getArgumentTypes(),
                     (*now)->getRegion(0).getArgumentTypes()))
      throw Difference{*now, "has other arguments"};
    Trials(*old, *now).run();
  }
}

} // namespace triton_ext
