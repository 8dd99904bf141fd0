// Parameters that hold host pointers, which a device cannot follow. A launcher takes their parts in their
// place: a structure's fields, a vector's elements and size, and for row pointers one matrix and its pitch.
#pragma once

#include <cstdint>
#include <optional>

#include "translate/source.hpp"

namespace perceptile::translate {

struct Compound {
  enum class Kind : std::uint8_t {
    simple,
    structure,
    vector,
    matrix,
    rows
  };  // a matrix is a vector of vectors

  Kind kind = Kind::simple;
  std::string name{};
  CXType type{};  ///< of its rows' elements if it has rows, and otherwise its own
  bool is_pointed_to = false, is_referred_to = false;
  std::vector<Compound> fields{};
  bool is_resized = false;  ///< a vector whose last part then points to its new size
};

/// A structure of numbers alone is split only if `splits_values`, and if it is passed by value.
Compound compound_of(const std::string& name, CXType given, bool splits_values);

/// The same for a parameter of the function that is translated.
Compound compound_of(const std::string& name, CXCursor parameter, CXCursor function);
/// Whether the function calls one of these methods on the variable.
bool calls_on(CXCursor function, CXCursor variable, std::initializer_list<std::string_view> methods);

/// Whether it is an instance of the template std::NAME.
bool is_standard(CXType type, std::string_view name);
/// Of a vector or a string.
bool is_iterator(CXType type);
/// The type of the elements, if this is a std::string, or a std::vector that holds them in one array.
std::optional<CXType> vector_element(CXType type);
/// Of a vector, a matrix or rows.
CXType elements_of(const Compound& compound);
std::vector<CXCursor> fields_of(CXType record);
/// The type of the two parts, if this is a complex number of C or C++.
std::optional<CXType> complex_part(CXType type);

inline constexpr std::string_view adapter_name = "perceptile_adapter";

/// A function that takes the parts, puts them together and calls `function`. It stores a result that is a
/// structure, or the elements of one that is a vector, through a last parameter. Empty if none of that is
/// needed.
std::string adapter_for(CXCursor function, const std::string& callee, Language language);

}  // namespace perceptile::translate
