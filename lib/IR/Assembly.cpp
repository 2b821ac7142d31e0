#include "IR/Assembly.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace triton_ext {

using llvm::StringRef;

/// The empty name matches a declaration, such as ".reg".
static constexpr StringRef kPtx[] = {
    "",         "abs",  "add", "and",  "bfe",   "bfi",  "bfind", "brev", "clz",
    "copysign", "cos",  "cvt", "div",  "dp2a",  "dp4a", "ex2",   "fma",  "lg2",
    "lop3",     "mad",  "max", "min",  "mov",   "mul",  "neg",   "not",  "or",
    "popc",     "prmt", "rcp", "rem",  "rsqrt", "selp", "set",   "setp", "shf",
    "shl",      "shr",  "sin", "slct", "sqrt",  "sub",  "tanh",  "xor"};

/// What follows "v_".
static constexpr StringRef kAmd[] = {
    "add",  "and", "ashrrev", "bfe", "bfi",     "ceil",    "cos", "cvt",
    "exp",  "fma", "floor",   "log", "lshlrev", "lshrrev", "mad", "max",
    "med3", "min", "mov",     "mul", "not",     "or",      "rcp", "rndne",
    "rsq",  "sin", "sqrt",    "sub", "trunc",   "xor"};

/// Modifiers that make an AMD instruction read another lane.
static constexpr StringRef kCrossLane[] = {"dpp", "row_", "wave_", "quad_perm"};

static bool isArithmetic(StringRef statement) {
  statement = statement.ltrim("{} \t\r");
  if (statement.starts_with("@"))
    statement = statement.drop_until(llvm::isSpace).ltrim();
  if (statement.consume_front("v_")) {
    statement.consume_front("pk_");
    return llvm::is_contained(kAmd, statement.take_while(llvm::isAlnum));
  }
  return llvm::is_contained(kPtx, statement.take_while(llvm::isAlnum));
}

bool isMathRoutine(StringRef symbol) {
  return symbol.starts_with("__nv_") || symbol.starts_with("__ocml_") ||
         symbol.starts_with("__triton_hip_");
}

bool isLaneLocal(StringRef text) {
  // PTX's special registers, such as %laneid, all start with a percent sign.
  if (text.contains('%') || text.contains("/*") ||
      llvm::any_of(kCrossLane,
                   [&](StringRef word) { return text.contains(word); }))
    return false;
  return llvm::all_of(llvm::split(text, '\n'), [](StringRef line) {
    return llvm::all_of(llvm::split(line.split("//").first, ';'), isArithmetic);
  });
}

} // namespace triton_ext
