#include "IR/Opcode.h"

#include "llvm/ADT/StringSwitch.h"

namespace triton_ext {

using enum Opcode;

/// Both vendors' libraries have the same routines under several names.
static std::optional<Opcode> opcodeOfRoutine(StringRef symbol) {
  return llvm::StringSwitch<std::optional<Opcode>>(symbol)
      .Cases({"__nv_exp", "__nv_expf", "__nv_fast_expf", "__ocml_exp_f32",
              "__ocml_exp_f64", "__triton_hip_fast_expf"},
             Exp)
      .Cases({"__nv_exp2", "__nv_exp2f", "__ocml_exp2_f32", "__ocml_exp2_f64"},
             Exp2)
      .Cases({"__nv_fast_fdividef", "__triton_hip_fast_fdividef"}, Div)
      .Default(std::nullopt);
}

std::optional<Opcode> opcodeOf(Operation *op) {
  if (!op)
    return std::nullopt;
  if (isNamed(op, {"tt.extern_elementwise"}))
    return opcodeOfRoutine(stringOf(op, "symbol"));
  return llvm::StringSwitch<std::optional<Opcode>>(nameOf(op))
      .Case("arith.constant", Constant)
      .Cases({"arith.addi", "arith.addf"}, Add)
      .Cases({"arith.subi", "arith.subf"}, Sub)
      .Cases({"arith.muli", "arith.mulf"}, Mul)
      .Case("math.fma", Fma)
      .Cases({"arith.divf", "tt.precise_divf", "tt.approx_divf"}, Div)
      .Case("arith.negf", Negate)
      .Cases({"math.absf", "math.absi"}, Abs)
      .Case("math.exp", Exp)
      .Case("math.exp2", Exp2)
      .Case("arith.andi", And)
      .Case("arith.ori", Or)
      .Case("arith.xori", Xor)
      .Cases({"arith.minsi", "arith.minui", "arith.minnumf", "arith.minimumf"},
             Min)
      .Cases({"arith.maxsi", "arith.maxui", "arith.maxnumf", "arith.maximumf"},
             Max)
      .Cases({"arith.cmpi", "arith.cmpf"}, Compare)
      .Case("arith.select", Select)
      .Cases({"arith.extf", "arith.truncf", "arith.extsi", "arith.extui",
              "arith.trunci", "arith.sitofp", "arith.uitofp"},
             Cast)
      .Default(std::nullopt);
}

} // namespace triton_ext
