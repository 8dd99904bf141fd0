#include "perceptile/names.hpp"

#include <fmt/ranges.h>

#include "engine/recipe_names.hpp"
#include "model/names.hpp"

namespace perceptile {

std::string_view name_of(Activation activation) { return name_of(activation_names, activation); }
std::string_view name_of(Engine engine) { return name_of(engine_names, engine); }
std::string_view name_of(Framing::Kind framing) { return name_of(framing_names, framing); }
std::string_view name_of(Interpolation interpolation) { return name_of(interpolation_names, interpolation); }
std::string_view name_of(Loss loss) { return name_of(loss_names, loss); }
std::string_view name_of(Task task) { return name_of(task_names, task); }
std::string name_of(const Network& network) { return fmt::format("{}", fmt::join(network.widths, "-")); }

}  // namespace perceptile
