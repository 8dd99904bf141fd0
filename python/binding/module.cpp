// The module perceptile._core: models, data sets and `fit`, which the package's Python classes wrap.
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <future>
#include <memory>
#include <utility>

#include "arrays.hpp"
#include "binding.hpp"
#include "io/table/categories.hpp"
#include "io/table/cell.hpp"
#include "perceptile/committee.hpp"
#include "perceptile/names.hpp"
#include "perceptile/trainer.hpp"

namespace perceptile::python {
namespace {

using Names = std::vector<std::string>;
using Released = nb::call_guard<ReleasedGil>;
template <typename T, std::size_t dimensions>
using Dense = nb::ndarray<const T, nb::ndim<dimensions>, nb::c_contig, nb::device::cpu>;

/// A NumPy array that takes over the values.
template <typename T>
auto numpy_of(std::vector<T> values, std::size_t columns) {
  auto held = std::make_unique<std::vector<T>>(std::move(values));
  const nb::capsule owner(held.get(),
                          [](void* vector) noexcept { delete static_cast<std::vector<T>*>(vector); });
  std::vector<T>& kept = *held.release();
  return nb::ndarray<nb::numpy, T>(kept.data(), {kept.size() / columns, columns}, owner);
}

int as_int(std::size_t size) {
  if (!std::in_range<int>(size)) throw Error("an array's dimension is too large");
  return static_cast<int>(size);
}

template <typename Pixel>
Split split_of_images(const Dense<Pixel, 3>& images) {
  return {.height = as_int(images.shape(1)),
          .width = as_int(images.shape(2)),
          .pixels = std::vector<Pixel>(images.data(), images.data() + images.size()),
          .labels = std::vector<std::int32_t>(images.shape(0))};
}

Split split_of_table(const Dense<double, 2>& cells, Names names, const std::vector<double>& origins,
                     const std::vector<Names>& categories) {
  const std::size_t width = cells.shape(1);
  if (width == 0 || names.size() != width || origins.size() != width || categories.size() != width)
    throw Error("a table needs at least one column, and a name for each");
  std::vector<Column> columns(width);
  for (std::size_t k = 0; k < width; ++k) columns[k] = {origins[k], categories[k]};
  std::vector<float> values(cells.size());
  for (std::size_t at = 0; at < values.size(); ++at)
    values[at] = static_cast<float>(cells.data()[at] - origins[at % width]);
  return {.height = 1,
          .width = as_int(width),
          .pixels = std::move(values),
          .labels = std::vector<std::int32_t>(cells.shape(0)),
          .feature_names = std::move(names),
          .columns = std::move(columns)};
}

Dataset with_labels(Split split, const Dense<std::int32_t, 1>& labels, Names classes) {
  split.labels.assign(labels.data(), labels.data() + labels.size());
  return {.name = {}, .class_names = std::move(classes), .train = std::move(split), .test = {}};
}

/// `targets` is [targets, samples].
Dataset with_targets(Split split, const Dense<double, 2>& targets, Names names) {
  split.labels.clear();
  const std::size_t count = targets.shape(1);
  for (std::size_t k = 0; k < targets.shape(0); ++k)
    split.targets.emplace_back(targets.data() + k * count, targets.data() + (k + 1) * count);
  return {
      .name = {}, .class_names = {}, .train = std::move(split), .test = {}, .target_names = std::move(names)};
}

/// The trainer runs on a thread of its own, so that this one can see Ctrl-C within an epoch.
Model fit(const Dataset& data, const std::string& recipe, const std::string& device, int threads) {
  Trainer trainer =
      without_gil([&] { return Trainer(Recipe::from_json(recipe), device_named(device, threads)); });
  std::future<Model> model = std::async(std::launch::async, [&] { return trainer.fit(data); });
  try {
    while (without_gil([&] { return model.wait_for(std::chrono::milliseconds(50)); }) !=
           std::future_status::ready)
      check_signals();
  } catch (const nb::python_error&) {
    trainer.request_stop();
    without_gil([&] { model.wait(); });
    throw;
  }
  return model.get();
}

/// What a regression's net is trained toward: the inverse of `Model::values`.
auto targets_for(const Model& model, const Dense<double, 2>& values) {
  const std::vector<Feature>& targets = model.targets();
  if (targets.empty() || values.shape(1) != targets.size())
    throw Error(nb::str("the model has {} targets, not {}").format(targets.size(), values.shape(1)).c_str());
  std::vector<float> scaled(values.size());
  for (std::size_t at = 0; at < scaled.size(); ++at) {
    const Feature& target = targets[at % targets.size()];
    scaled[at] = static_cast<float>((values.data()[at] - target.mean) / target.deviation);
  }
  return numpy_of(std::move(scaled), targets.size());
}

void bind_pipeline(nb::module_& module) {
  nb::enum_<InputKind>(module, "InputKind")
      .value("images", InputKind::images)
      .value("table", InputKind::table)
      .value("vectors", InputKind::vectors);
  nb::class_<Feature>(module, "Feature")
      .def_ro("name", &Feature::name)
      .def_ro("mean", &Feature::mean)
      .def_ro("deviation", &Feature::deviation)
      .def_ro("categories", &Feature::categories)
      .def_ro("marks_gaps", &Feature::marks_gaps);
  nb::class_<InputMapping>(module, "InputMapping")
      .def_ro("height", &InputMapping::height)
      .def_ro("width", &InputMapping::width)
      .def_ro("scale", &InputMapping::scale)
      .def_ro("offset", &InputMapping::offset)
      .def_ro("padding", &InputMapping::padding)
      .def_ro("deskew", &InputMapping::deskew)
      .def_ro("ink_width", &InputMapping::ink_width);
  nb::class_<InkLevels>(module, "InkLevels")
      .def_ro("background", &InkLevels::background)
      .def_ro("ink", &InkLevels::ink);
  nb::class_<InputFormat>(module, "InputFormat")
      .def_ro("height", &InputFormat::height)
      .def_ro("width", &InputFormat::width)
      .def_ro("range", &InputFormat::range)
      .def_ro("transposed", &InputFormat::transposed);
}

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static("load", &Model::load, Released())
      .def("save", &Model::save, Released())
      .def_prop_ro("widths", [](const Model& model) { return model.network().widths; })
      .def_prop_ro("activation", [](const Model& model) { return name_of(model.network().activation); })
      .def_prop_ro(
          "parameters",
          [](const Model& model) {
            return numpy_of(std::vector(model.parameters().begin(), model.parameters().end()), 1);
          },
          nb::rv_policy::move)
      .def_prop_ro("input_kind", &Model::input_kind)
      .def_prop_ro("input", &Model::input)
      .def_prop_ro("format", &Model::format)
      .def_prop_ro("class_names", &Model::class_names)
      .def_prop_ro("recipe_json", &Model::recipe_json)
      .def_prop_ro("features", &Model::features, nb::rv_policy::copy)
      .def_prop_ro("targets", &Model::targets, nb::rv_policy::copy)
      .def("targets_for", &targets_for)
      .def("inputs_for", [](const Model& model, const Split& split) {
        return numpy_of(without_gil([&] { return model.inputs_for(split); }), model.network().inputs());
      });

  nb::class_<Committee>(module, "Committee")
      .def(nb::init<Model>())
      .def("labels",
           [](const Committee& self, const Split& split, const std::string& device, int threads) {
             const auto guesses =
                 without_gil([&] { return self.guess(split, device_named(device, threads)); });
             std::vector<std::int64_t> labels(guesses.size());
             std::ranges::transform(guesses, labels.begin(),
                                    [](const Guesses& best) { return best[0].label; });
             return numpy_of(std::move(labels), 1);
           })
      .def("probabilities",
           [](const Committee& self, const Split& split, const std::string& device, int threads) {
             return numpy_of(
                 without_gil([&] { return self.probabilities(split, device_named(device, threads)); }),
                 self.class_names().size());
           })
      .def("values", [](const Committee& self, const Split& split, const std::string& device, int threads) {
        return numpy_of(without_gil([&] { return self.values(split, device_named(device, threads)); }),
                        self.class_names().size());
      });
}

void bind_training(nb::module_& module) {
  nb::class_<Split>(module, "Split")
      .def_static("of_bytes", &split_of_images<std::uint8_t>)
      .def_static("of_floats", &split_of_images<float>)
      .def_static("of_table", &split_of_table);
  nb::class_<Dataset>(module, "Dataset")
      .def_static("with_labels", &with_labels)
      .def_static("with_targets", &with_targets)
      .def("recipe", [](const Dataset& data) { return Recipe::for_data(data).to_json(); }, Released());
  module.def("spelt_as",
             [](const Names& categories, Names cells) { return spelt_as(categories, std::move(cells)); });
  module.def("number_in", [](std::string_view cell) -> std::optional<double> {
    if (const std::optional<bool> truth = read_boolean(cell)) return *truth ? 1 : 0;
    return is_gap(cell) ? std::optional(std::nan("")) : std::nullopt;
  });
  module.def("fit", &fit);
  module.def("preset", [](const std::string& name) { return Recipe::preset(name).to_json(); });
  module.def("best_device", [] { return Device::best().name(); }, Released());
}

void bind_errors() {
  static const nb::handle errors = nb::module_::import_("perceptile._errors").release();
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      const nb::object type =
          errors.attr(dynamic_cast<const Diverged*>(&error) != nullptr ? "Diverged" : "Error");
      // A message may quote a path or a damaged file, which need not be UTF-8.
      PyErr_Format(type.ptr(), "%s", error.what());
    }
  });
}

}  // namespace
}  // namespace perceptile::python

NB_MODULE(_core, module) {
  using namespace perceptile::python;
  array_support = nb::module_::import_("perceptile._arrays").release();
  nb::set_leak_warnings(false);  // Python need not free what is still in use at exit
  bind_errors();
  bind_pipeline(module);
  bind_model(module);
  bind_training(module);
  bind_net(module);
}
