#include "Launch/Launch.h"

#include "IR/Ops.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>

namespace triton_ext {

Launch::Launch(ModuleOp module, ArrayRef<int64_t> given,
               ArrayRef<int64_t> sides, ArrayRef<std::string> contents) {
  for (Operation &op : *module.getBody())
    if (kindOf(&op) == OpKind::Func && isPublic(&op))
      kernel = &op;
  if (!kernel || kernel->getRegion(0).getNumArguments() != given.size())
    refuse("the launch's arguments are not those of the kernel");
  if (sides.size() != 3 || *llvm::min_element(sides) < 1)
    refuse("a grid is three numbers above zero");
  llvm::copy(sides, grid.begin());
  for (auto [number, argument] :
       llvm::zip(given, kernel->getRegion(0).getArguments())) {
    unsigned width = integerWidthOf(argument);
    arguments.push_back(holdsFloats(argument) ? toCell(1)
                        : width ? llvm::SignExtend64(number, width)
                                : number);
  }
  for (StringRef text : contents) {
    Integers &array = arrays.emplace_back(Integers{text.contains('~'), {}});
    for (StringRef word :
         llvm::split(text.rtrim(':'), array.isRange ? "~" : ":"))
      if (word.getAsInteger(10, array.numbers.emplace_back()))
        refuse("an array's contents are not integers");
  }
}

ProgramIds Launch::sample(unsigned number) const {
  // Steps of an irrational size never fall in with a period of the kernel's.
  constexpr double kSteps[] = {0.6180339887, 0.4142135624, 0.7320508076};
  ProgramIds program;
  for (auto [id, side, step] : llvm::zip(program, grid, kSteps))
    id = side * std::fmod(0.5 + number * step, 1);
  return program;
}

Cell Launch::integerAt(Cell address, unsigned bytes) const {
  uint64_t number = arrayAt(address);
  if (number >= arrays.size())
    return 0;
  auto &[isRange, numbers] = arrays[number];
  uint64_t index = (address & llvm::maxUIntN(kArrayBits)) / bytes;
  if (!isRange)
    return numbers[index % numbers.size()];
  uint64_t low = numbers.front(), count = numbers.back() - low + 1;
  return low + (count ? scramble(index) % count : 0);
}

} // namespace triton_ext
