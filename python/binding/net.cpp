// perceptile.Net. Its docstrings are in perceptile/_core.pyi.
#include "perceptile/net.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <initializer_list>
#include <mutex>
#include <shared_mutex>
#include <span>
#include <utility>

#include "arrays.hpp"
#include "binding.hpp"
#include "slices.hpp"

namespace perceptile::python {
namespace {

using namespace nb::literals;

Recipe recipe_from(nb::handle recipe) {
  return Recipe::from_json(
      nb::cast<std::string>(nb::module_::import_("perceptile._recipes").attr("as_json")(recipe)));
}

/// A Net that any thread may call. The locks guard the net, and the GIL guards the other members. No thread
/// waits for one while it holds the other.
class SharedNet {
 public:
  /// `make(device)` returns the net.
  SharedNet(std::string device, int threads, auto make)
      : net_(without_gil([&] { return make(device_named(device, threads)); })),
        requested_device_(std::move(device)),
        requested_threads_(threads),
        network_(net_.network()),
        device_(net_.device()),
        slice_rows_(rows_in_a_slice(parameter_count(), net_.recipe().batch, device_.is_cuda())) {}

  [[nodiscard]] const Network& network() const { return network_; }
  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] std::int64_t parameter_count() const {
    return static_cast<std::int64_t>(network_.parameter_count());
  }

  auto exclusively(auto work) {
    return without_gil([&] {
      const std::scoped_lock turn(turnstile_);
      const std::scoped_lock lock(mutex_);
      return work(net_);
    });
  }

  template <auto predict>
  nb::object infer(nb::handle x, nb::handle y, nb::handle stream) {
    return pass(x, y, stream, [&](ConstMatrixView inputs, MatrixView outputs, void* queue) {
      if (device_.is_cuda()) return exclusively([&](Net& net) { (net.*predict)(inputs, outputs, queue); });
      without_gil([&] {
        std::unique_lock turn(turnstile_);
        const std::shared_lock lock(mutex_);
        turn.unlock();
        (net_.*predict)(inputs, outputs, queue);
      });
    });
  }

  nb::object forward(nb::handle x, nb::handle y, nb::handle stream) {
    return pass(x, y, stream, [&](ConstMatrixView inputs, MatrixView outputs, void* queue) {
      exclusively([&](Net& net) { net.forward(inputs, outputs, queue); });
    });
  }

  void train(nb::handle x_array, nb::handle target_array, float rate, nb::handle weight_array,
             nb::handle stream) {
    const bool weighted = !weight_array.is_none();
    const Matrix x = Matrix::input("x", x_array, Vector::refused, stream);
    const Matrix targets = Matrix::input("targets", target_array, Vector::column, stream);
    const Matrix weights =
        weighted ? Matrix::input("weights", weight_array, Vector::column, stream) : Matrix();
    const std::int64_t rows = x.view().rows;
    if (weighted && weights.view().rows != rows)
      throw Error("'weights' must have one entry for each row of 'x'");
    void* queue = stream_for(stream, {&x, &targets, &weights});

    const bool sliced =
        rows > slice_rows_ && without_gil([&] {
          return can_be_sliced(x.view(), targets.view(), weights.view(), weighted, network_.classes());
        });
    if (!sliced)
      return exclusively([&](Net& net) { net.train(x.view(), targets.view(), weights.view(), rate, queue); });
    for (std::int64_t first = 0; first < rows; first += slice_rows_) {
      check_signals();
      const auto slice = [&](const Matrix& matrix) {
        return matrix.view().slice(first, std::min(slice_rows_, rows - first));
      };
      exclusively([&](Net& net) {
        net.train(slice(x), slice(targets), weighted ? slice(weights) : MatrixView{}, rate, queue);
      });
    }
  }

  StepStats take_stats(nb::handle stream) {
    void* queue = stream_for(stream, {});
    return exclusively([&](Net& net) { return net.take_stats(queue); });
  }

  nb::object backward(nb::handle dy_array, nb::handle dx_array, nb::handle stream) {
    const Matrix dy = Matrix::input("dy", dy_array, Vector::column, stream);
    const Matrix dx = dx_array.is_none() ? Matrix() : Matrix::output("dx", dx_array, Vector::refused);
    if (!dx_array.is_none() && dx.view().rows != dy.view().rows)
      throw Error("'dx' must have as many rows as 'dy'");
    void* queue = stream_for(stream, {&dy, &dx});
    exclusively([&](Net& net) { net.backward(dy.view(), dx.view(), queue); });
    gradient_library_ = dy.library();
    gradient_gpu_ = dy.gpu();
    return nb::borrow(dx_array);
  }

  void update(float rate, nb::handle stream) {
    void* queue = stream_for(stream, {});
    exclusively([&](Net& net) { net.update(rate, queue); });
  }

  nb::object gradient(nb::handle given, nb::handle stream) {
    nb::object result = nb::borrow(given);
    if (given.is_none()) {
      const Library library = gradient_library_;
      if (!library.is_known()) throw Error("gradient needs a forward and a backward");
      result = library.empty(nb::make_tuple(parameter_count()), gradient_gpu_, stream);
    }
    const Matrix flat = Matrix::output("flat", result, Vector::row);
    void* queue = stream_for(stream, {&flat});
    exclusively([&](Net& net) { net.gradient(flat.view(), queue); });
    return result;
  }

  void set_parameters(nb::handle array, nb::handle stream) {
    const Matrix flat = Matrix::input("flat", array, Vector::row, stream);
    void* queue = stream_for(stream, {&flat});
    exclusively([&](Net& net) { net.set_parameters(flat.view(), queue); });
  }

  nb::bytes saved() {
    const std::vector<std::byte> bytes = exclusively([](Net& net) { return net.save(); });
    return nb::bytes(bytes.data(), bytes.size());
  }

  /// It holds the device as it was asked for, so that "auto" is chosen anew where the net is unpickled.
  nb::tuple pickled() { return nb::make_tuple(saved(), requested_device_, requested_threads_); }

 private:
  nb::object pass(nb::handle x_array, nb::handle y_array, nb::handle stream, auto call) {
    const Matrix x = Matrix::input("x", x_array, Vector::refused, stream);
    nb::object result =
        y_array.is_none()
            ? x.library().empty(nb::make_tuple(x.view().rows, network_.classes()), x.gpu(), stream)
            : nb::borrow(y_array);
    const Matrix y = Matrix::output("y", result, Vector::column);
    call(x.view(), y.view(), stream_for(stream, {&x, &y}));
    return result;
  }

  /// The caller's stream, or else the current one of the library that last had an array on the GPU.
  void* stream_for(nb::handle given, std::initializer_list<const Matrix*> matrices) {
    if (!device_.is_cuda()) return nullptr;
    const auto* found =
        std::ranges::find_if(matrices, [](const Matrix* matrix) { return matrix->gpu() >= 0; });
    if (found != matrices.end()) stream_library_ = (*found)->library();
    if (given.is_none() && !stream_library_.is_known()) return nullptr;
    const nb::object handle = given.is_none() ? stream_library_.current_stream(device_.cuda_index())
                                              : array_support.attr("stream_handle")(given);
    void* stream = PyLong_AsVoidPtr(handle.ptr());
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    return stream;
  }

  Net net_;
  std::shared_mutex mutex_;
  /// A call that waits for `mutex_` holds this, so that overlapping predictions cannot starve it.
  std::mutex turnstile_;

  std::string requested_device_;
  int requested_threads_;
  Network network_;
  Device device_;
  std::int64_t slice_rows_;
  Library stream_library_;
  Library gradient_library_;
  int gradient_gpu_ = -1;
};

auto loader_of(const nb::bytes& saved) {
  const std::span bytes(static_cast<const std::byte*>(saved.data()), saved.size());
  return [bytes](const Device& device) { return Net::load(bytes, device); };
}

void bind_lifetime(nb::class_<SharedNet>& type) {
  const auto device = "device"_a = "auto";
  const auto threads = "threads"_a = 0;
  type.def(
      "__init__",
      [](SharedNet* self, nb::handle recipe, const std::string& name, int inputs, int outputs, int count) {
        const Recipe settings = recipe_from(recipe);
        new (self) SharedNet(name, count,
                             [&](const Device& where) { return Net(settings, where, inputs, outputs); });
      },
      "recipe"_a.none(), "device"_a, "inputs"_a, "outputs"_a, nb::kw_only(), threads);
  type.def_static(
      "load",
      [](const nb::bytes& saved, const std::string& name, int count) {
        return new SharedNet(name, count, loader_of(saved));
      },
      "source"_a, device, threads);
  type.def_static(
      "load",
      [](const std::filesystem::path& file, const std::string& name, int count) {
        return new SharedNet(name, count, [&](const Device& where) { return Net::load(file, where); });
      },
      "source"_a, device, threads);
  type.def_static(
      "from_model",
      [](nb::handle wrapper, const std::string& name, nb::handle recipe, int count) {
        const nb::object held = nb::module_::import_("perceptile._model").attr("native_model")(wrapper);
        const auto& model = nb::cast<const Model&>(held);
        if (recipe.is_none())
          return new SharedNet(name, count, [&](const Device& where) { return Net(model, where); });
        const Recipe settings = recipe_from(recipe);
        return new SharedNet(name, count, [&](const Device& where) { return Net(model, where, settings); });
      },
      "model"_a, device, "recipe"_a = nb::none(), nb::kw_only(), threads);
  type.def("save", &SharedNet::saved);
  type.def(
      "save",
      [](SharedNet& self, const std::filesystem::path& file) {
        self.exclusively([&](Net& net) { net.save(file); });
      },
      "file"_a);
  type.def("__getstate__", &SharedNet::pickled);
  type.def("__setstate__", [](SharedNet* self, const nb::tuple& state) {
    if (state.size() != 3) throw Error("this is not the state of a pickled Net");
    new (self) SharedNet(nb::cast<std::string>(state[1]), nb::cast<int>(state[2]),
                         loader_of(nb::cast<nb::bytes>(state[0])));
  });
  type.def("model", [](SharedNet& self) {
    Model model = self.exclusively([](Net& net) { return net.model(); });
    return nb::module_::import_("perceptile._model").attr("Model")(std::move(model));
  });
}

}  // namespace

void bind_net(nb::module_& module) {
  nb::class_<StepStats>(module, "StepStats")
      .def_ro("loss", &StepStats::loss)
      .def_ro("errors", &StepStats::errors)
      .def("__repr__", [](const StepStats& stats) {
        return nb::str("StepStats(loss={:g}, errors={})").format(stats.loss, stats.errors);
      });

  nb::class_<SharedNet> type(module, "Net",
                             "A net on a device, which works on NumPy, PyTorch and CuPy arrays as they are.");
  bind_lifetime(type);
  const auto stream = "stream"_a = nb::none();
  const auto y = "y"_a = nb::none();
  type.def("predict", &SharedNet::infer<&Net::predict>, "x"_a, y, stream)
      .def("predict_fp32", &SharedNet::infer<&Net::predict_fp32>, "x"_a, y, stream)
      .def("train", &SharedNet::train, "x"_a, "targets"_a, "rate"_a, "weights"_a = nb::none(), stream)
      .def("take_stats", &SharedNet::take_stats, stream)
      .def("forward", &SharedNet::forward, "x"_a, y, stream)
      .def("backward", &SharedNet::backward, "dy"_a, "dx"_a = nb::none(), stream)
      .def("update", &SharedNet::update, "rate"_a, stream)
      .def("gradient", &SharedNet::gradient, "flat"_a = nb::none(), stream)
      .def("set_parameters", &SharedNet::set_parameters, "flat"_a, stream)
      .def_prop_ro("widths", [](const SharedNet& self) { return self.network().widths; })
      .def_prop_ro("parameter_count", &SharedNet::parameter_count)
      .def_prop_ro("device", [](const SharedNet& self) { return self.device().name(); })
      .def_prop_ro("recipe", [](SharedNet& self) {
        const std::string text = self.exclusively([](Net& net) { return net.recipe().to_json(); });
        return nb::module_::import_("json").attr("loads")(text);
      });
}

}  // namespace perceptile::python
