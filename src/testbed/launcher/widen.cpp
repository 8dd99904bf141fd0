#include "testbed/launcher/widen.hpp"

#include "shim/tokens.hpp"

namespace perceptile::testbed::launcher {
namespace {

bool is_function_of_float(const shim::Token& token) {
  std::string_view name = token.text;
  if (!name.ends_with('f')) return false;
  name.remove_suffix(1);
  // clang-format off
  return shim::Token{name, {}}.is_any({
      "exp", "exp2", "exp10", "expm1", "log", "log2", "log10", "log1p", "pow", "sqrt", "rsqrt", "cbrt", "hypot", "sin", "cos", "tan",
      "sincos", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf", "erfc", "lgamma", "tgamma",
      "fabs", "fmin", "fmax", "fdim", "fma", "fmod", "remainder", "floor", "ceil", "trunc", "round", "lround", "llround", "rint", "lrint",
      "llrint", "nearbyint", "copysign", "ldexp", "frexp", "scalbn", "mod", "__builtin_inf", "__builtin_huge_val", "__builtin_nan"});
  // clang-format on
}

bool is_float_literal(const shim::Token& token) {
  const bool is_hexadecimal = token.text.starts_with("0x") || token.text.starts_with("0X");
  return token.is_number() && (token.text.ends_with('f') || token.text.ends_with('F')) &&
         (!is_hexadecimal || token.text.find_first_of("pP") != std::string_view::npos);
}

}  // namespace

std::string widened(std::string_view preprocessed) {
  shim::Tokens tokens(preprocessed);
  // A variable may be called half, too.
  bool has_such_variable = false;
  for (int at = 0; at < tokens.size(); ++at) {
    has_such_variable =
        has_such_variable || (tokens[at] == "half" && tokens[at + 1].is_any({"=", ",", ")", ";"}) &&
                              tokens[at - 1].is_word() && tokens[at - 1] != "const");
  }
  const auto names_type = [&](int at) {
    const int end = tokens[at + 1] == "*" ? at + 2 : at + 1;
    if (tokens[at + 1].is_word() || tokens[at - 1] == "const") return true;
    if (tokens[at - 1] == "<") return tokens[end].is_any({">", ">>", ","});
    return !has_such_variable && tokens[at + 1] == "*" && tokens[at - 1].is_any({"(", ","}) &&
           tokens[at + 3].is_any({",", ")"});
  };
  for (int at = 0; at < tokens.size(); ++at) {
    shim::Token& token = tokens[at];
    const auto replace = [&](std::string_view text) {
      token.erased = true;
      token.after = text;
    };
    if ((token == "half" && names_type(at)) ||
        token.is_any({"float", "__half", "__nv_bfloat16", "nv_bfloat16", "_Float16"}))
      replace("double");
    if (token.is_any({"__half2float", "__float2half", "__float2half_rn", "__bfloat162float",
                      "__float2bfloat16", "__float2bfloat16_rn"}))
      replace("(double)");
    if (token == "__device__") replace("");
    if (is_function_of_float(token)) replace(token.text.substr(0, token.text.size() - 1));
    if (is_float_literal(token)) {
      token.before = "((double)";
      token.after = ")";
    }
  }
  return tokens.edited();
}

}  // namespace perceptile::testbed::launcher
