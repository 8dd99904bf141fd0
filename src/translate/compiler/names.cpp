#include "translate/compiler/names.hpp"

#include <cctype>
#include <string_view>

#include "translate/compiler/support.hpp"

namespace perceptile::translate::compiler {
namespace {

constexpr std::string_view math_names =
    " acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 expm1 fabs "
    "fdim floor"
    " fma fmax fmin fmod hypot ilogb ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround "
    "nearbyint"
    " nextafter pow remainder rint round scalbn sin sinh sqrt tan tanh tgamma trunc ";

constexpr std::string_view taken_names =
    " and bitand bitor catch class compl concept constexpr decltype delete explicit export friend mutable "
    "namespace new"
    " noexcept not nullptr operator or private protected public requires template this throw try typeid "
    "typename using"
    " virtual xor blockDim blockIdx gridDim threadIdx warpSize dim3 stream size_t int64_t abs llabs isnan "
    "isinf isfinite"
    " signbit ";

constexpr std::string_view library_names =
    " min max umin umax norm rnorm rsqrt rsqrtf rcbrt sinpi cospi erfinv normcdf saturate lerp index gamma "
    "any all ballot"
    " half j0 j1 jn y0 y1 yn div time clock select read write random std ";

constexpr std::string_view vector_stems =
    " char uchar short ushort int uint long ulong longlong ulonglong float double ";

bool is_listed(std::string_view list, const std::string& name) {
  return list.find(" " + name + " ") != std::string_view::npos;
}

}  // namespace

std::string math_stem(const std::string& name) {
  if (is_listed(math_names, name)) return name;
  const std::string stem = name.substr(0, name.size() - 1);
  return name.ends_with('f') && is_listed(math_names, stem) ? stem : "";
}

std::string unreserved(const std::string& name) {
  const bool is_vector = !name.empty() && std::isdigit(static_cast<unsigned char>(name.back())) != 0 &&
                         is_listed(vector_stems, name.substr(0, name.size() - 1));
  return is_vector || is_listed(taken_names, name) || !math_stem(name).empty() || is_support_name(name)
             ? name + "_"
             : name;
}

std::string unreserved_globally(const std::string& name) {
  return is_listed(library_names, name) ? name + "_" : unreserved(name);
}

}  // namespace perceptile::translate::compiler
