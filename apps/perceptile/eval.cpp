#include "commands.hpp"
#include "console.hpp"
#include "model/text.hpp"

namespace perceptile::app {

EvalResult eval(const EvalFlags& flags) {
  const Model model = Model::load(flags.model);
  const Device device = Device::parse(flags.device);
  const Dataset data = load_data(flags.data);
  say(concat("device  ", device.name(), " (", device.description(), ")"));
  return {.device = device.name(),
          .data = data.name,
          .split = data.test ? "test" : "train",
          .class_names = model.class_names(),
          .evaluation = evaluate(model, data, device)};
}

}  // namespace perceptile::app
