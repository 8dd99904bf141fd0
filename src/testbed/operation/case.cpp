#include "testbed/operation/case.hpp"

#include <fmt/format.h>

#include <charconv>

#include "model/names.hpp"

namespace perceptile::testbed {
namespace {

constexpr auto value_names = std::to_array<Named<Values>>({{"integers", Values::integers},
                                                           {"signed", Values::both_signs},
                                                           {"positive", Values::positive},
                                                           {"sparse", Values::sparse},
                                                           {"saturating", Values::saturating},
                                                           {"tiny", Values::tiny},
                                                           {"mixed", Values::mixed},
                                                           {"uneven", Values::uneven},
                                                           {"training", Values::training}});
constexpr auto spacing_names = std::to_array<Named<Spacing>>({{"dense", Spacing::dense},
                                                              {"padded", Spacing::padded},
                                                              {"far", Spacing::far},
                                                              {"one-padded", Spacing::one_padded},
                                                              {"one-shifted", Spacing::one_shifted}});

}  // namespace

std::string Case::text() const {
  return fmt::format("rows={},inputs={},outputs={},activation={},variant={},values={},spacing={},form={}",
                     dims.rows, dims.inputs, dims.outputs, dims.activation, dims.variant,
                     name_of(value_names, values), name_of(spacing_names, spacing), form);
}

Case Case::parse(std::string_view text) {
  Case result{.dims = {1, 1, 1, 0, 0}};
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find(','));
    text.remove_prefix(std::min(item.size() + 1, text.size()));
    const std::string key(item.substr(0, item.find('=')));
    const std::string_view value = item.substr(std::min(key.size() + 1, item.size()));
    const auto number = [&](int least, int most) {
      int parsed = 0;
      const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), parsed);
      if (error != std::errc{} || end != value.data() + value.size() || parsed < least || parsed > most) {
        throw Error(fmt::format("in a case, {} must be a whole number from {} to {}", key, least, most));
      }
      return parsed;
    };
    constexpr int largest = 1 << 20;
    if (key == "rows") {
      result.dims.rows = number(1, largest);
    } else if (key == "inputs") {
      result.dims.inputs = number(0, largest);
    } else if (key == "outputs") {
      result.dims.outputs = number(1, largest);
    } else if (key == "activation") {
      result.dims.activation = number(0, PERCEPTILE_ACTIVATION_COUNT - 1);
    } else if (key == "variant") {
      result.dims.variant = number(0, PERCEPTILE_UINT8);
    } else if (key == "form") {
      result.form = number(0, largest);
    } else if (key == "values") {
      result.values = value_named(value_names, value, "values");
    } else if (key == "spacing") {
      result.spacing = value_named(spacing_names, value, "spacing");
    } else {
      throw Error(fmt::format("a case has no key '{}'; it has {}", key, Case{}.text()));
    }
  }
  return result;
}

}  // namespace perceptile::testbed
