#include "IR/Text.h"

#include "IR/Validate.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace triton_ext {
namespace {

/// MLIR's parser recurses on brackets, so deeper text could exhaust the stack.
constexpr unsigned kMaxBracketDepth = 1200;
/// Aliases of aliases can double in size at each step.
constexpr size_t kMaxAliasBytes = 1 << 16;

/// MLIR keeps the body of an unregistered attribute or type as text, where an
/// alias would outlive its definition. This spells those aliases out.
class AliasExpander {
public:
  explicit AliasExpander(StringRef text) : rest(text) {
    out.reserve(text.size() + text.size() / 4);
  }

  std::string run() {
    while (!rest.empty()) {
      StringRef line = rest.take_front(rest.find('\n')), body = line.ltrim();
      rest = rest.drop_front(std::min(rest.size(), line.size() + 1));
      StringRef name = symbolAt(body);
      body = body.drop_front(name.size()).ltrim();
      if (!name.empty() && body.consume_front("=") &&
          !body.ltrim().starts_with("loc("))
        define(name, body.trim());
      else
        copy(line, /*expandAll=*/false);
      out += '\n';
    }
    return std::move(out);
  }

private:
  static StringRef symbolAt(StringRef text) {
    if (!text.starts_with("#") && !text.starts_with("!"))
      return {};
    size_t size = 1;
    while (size < text.size() &&
           (llvm::isAlnum(text[size]) || StringRef("_.$").contains(text[size])))
      ++size;
    return text.take_front(size);
  }

  void define(StringRef name, StringRef body) {
    out.append(name).append(" = ");
    size_t start = out.size();
    copy(body, /*expandAll=*/true);
    if (out.size() - start > kMaxAliasBytes)
      refuse("alias " + name + " is longer than " + Twine(kMaxAliasBytes) +
             " bytes");
    aliases[name] = out.substr(start);
  }

  void copy(StringRef text, bool expandAll) {
    while (!text.empty()) {
      size_t plain =
          std::min(text.find_first_of("\"#!<>([{)]}/-"), text.size());
      out.append(text.take_front(plain));
      text = text.drop_front(plain);
      if (text.empty() || text.starts_with("//"))
        return;
      StringRef token = nextToken(text);
      text = text.drop_front(token.size());
      auto alias = token.front() != '"' && (expandAll || opaqueDepth)
                       ? aliases.find(token)
                       : aliases.end();
      out.append(alias == aliases.end() ? token : StringRef(alias->second));
    }
  }

  StringRef nextToken(StringRef text) {
    switch (text.front()) {
    case '"': {
      size_t end = 1;
      while (end < text.size() && text[end] != '"')
        end += text[end] == '\\' ? 2 : 1;
      return text.take_front(end + 1);
    }
    case '#':
    case '!': {
      StringRef symbol = symbolAt(text);
      if (!opaqueDepth && text.drop_front(symbol.size()).starts_with("<"))
        opaqueDepth = depth + 1;
      return symbol;
    }
    case '-':
      return text.take_front(text.starts_with("->") ? 2 : 1);
    case '/':
      break;
    case '<':
    case '(':
    case '[':
    case '{':
      if (++depth > kMaxBracketDepth)
        refuse("brackets nest deeper than " + Twine(kMaxBracketDepth));
      break;
    default:
      if (depth == opaqueDepth)
        opaqueDepth = 0;
      depth -= depth > 0;
    }
    return text.take_front();
  }

  StringRef rest;
  std::string out;
  llvm::StringMap<std::string> aliases;
  /// Open brackets, and how many were open in the outermost opaque body.
  unsigned depth = 0, opaqueDepth = 0;
};

} // namespace

OwningOpRef<ModuleOp> parseModule(StringRef text, MLIRContext &context,
                                  Stage stage) {
  context.allowUnregisteredDialects();
  Session::of(&context);
  std::string expanded = AliasExpander(text).run(), firstError;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    if (firstError.empty())
      firstError =
          sourcePosition(diagnostic.getLocation()) + ": " + diagnostic.str();
  });
  // MLIR's verifier knows nothing about unregistered ops; `validate` does.
  ParserConfig config(&context, /*verifyAfterParse=*/false);
  auto module = parseSourceString<ModuleOp>(expanded, config, "line");
  if (!module)
    refuse("cannot parse the module: " + firstError);
  validate(*module, stage);
  return module;
}

std::string printModule(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream os(text);
  module->print(os, OpPrintingFlags()
                        .printGenericOpForm()
                        .enableDebugInfo()
                        .assumeVerified());
  return text;
}

} // namespace triton_ext
