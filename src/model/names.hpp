// How activations, losses and other choices are spelled in recipes, in models and on the command line.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "perceptile/error.hpp"
#include "perceptile/framing.hpp"
#include "perceptile/network.hpp"
#include "reference/activation.hpp"

namespace perceptile {

template <typename Value>
struct Named {
  std::string_view name;
  Value value;
};

/// Those that hidden units may have: all but the identity.
inline constexpr auto activation_names = [] {
  std::array<Named<Activation>, reference::activations.size() - 1> names{};
  for (std::size_t i = 0; i < names.size(); ++i)
    names[i] = {reference::activations[i + 1].name, reference::activations[i + 1].id};
  return names;
}();

inline constexpr auto loss_names = std::to_array<Named<Loss>>({
    {"mse", Loss::squared_error},
    {"cross-entropy", Loss::cross_entropy},
    {"l1", Loss::l1},
    {"huber", Loss::huber},
});

inline constexpr auto task_names = std::to_array<Named<Task>>({
    {"classify", Task::classify},
    {"regress", Task::regress},
});

inline constexpr auto interpolation_names = std::to_array<Named<Interpolation>>({
    {"bilinear", Interpolation::bilinear},
    {"bicubic", Interpolation::bicubic},
});

template <typename Value, std::size_t count>
std::string_view name_of(const std::array<Named<Value>, count>& table, Value value) {
  for (const Named<Value>& entry : table) {
    if (entry.value == value) return entry.name;
  }
  throw Error("the value " + std::to_string(static_cast<int>(value)) + " has no name");
}

/// `what` names the setting in the error, as in: unknown loss 'hinge' (choose from mse, cross-entropy).
template <typename Value, std::size_t count>
Value value_named(const std::array<Named<Value>, count>& table, std::string_view name,
                  std::string_view what) {
  std::string choices;
  for (const Named<Value>& entry : table) {
    if (entry.name == name) return entry.value;
    choices.append(choices.empty() ? "" : ", ").append(entry.name);
  }
  throw Error("unknown " + std::string(what) + " '" + std::string(name) + "' (choose from " + choices + ")");
}

inline constexpr auto framing_names = std::to_array<Named<Framing::Kind>>({
    {"strokes", Framing::Kind::strokes},
    {"object", Framing::Kind::object},
    {"plain", Framing::Kind::plain},
    {"whole", Framing::Kind::whole},
});

}  // namespace perceptile
