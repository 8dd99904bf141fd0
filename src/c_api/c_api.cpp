// Turns C's arguments into C++'s, and exceptions into statuses.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <exception>
#include <new>
#include <string_view>
#include <vector>

#include "c_api/handle.hpp"
#include "perceptile/perceptile.h"
#include "reference/loss.hpp"

struct perceptile_net {
  perceptile::c_api::Handle net;
};

namespace perceptile::c_api {
namespace {

/// An array, because a string could itself fail when memory has run out.
thread_local std::array<char, 4096> last_error{};

int fail(perceptile_status status, const char* message) noexcept {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

int status_of(const auto& call) noexcept {
  try {
    call();
    return PERCEPTILE_OK;
  } catch (const Diverged& error) {
    return fail(PERCEPTILE_DIVERGED, error.what());
  } catch (const std::bad_alloc&) {
    return fail(PERCEPTILE_FAILED, "out of memory");
  } catch (const std::exception& error) {
    return fail(PERCEPTILE_FAILED, error.what());
  } catch (...) {
    return fail(PERCEPTILE_FAILED, "the callback threw an exception");
  }
}

/// Null, or 0, on failure.
auto result_of(const auto& call) noexcept {
  decltype(call()) result{};
  status_of([&] { result = call(); });
  return result;
}

auto* required(auto* pointer, const char* name) {
  if (pointer == nullptr) throw Error(fmt::format("'{}' is null", name));
  return pointer;
}

auto& net_of(auto* handle) { return required(handle, "net")->net; }

Recipe recipe_of(std::string_view text) {
  return text.find('{') == std::string_view::npos ? Recipe::preset(text) : Recipe::from_json(text);
}

Device device_of(const char* name) { return name == nullptr ? Device::best() : Device::parse(name); }

static_assert(static_cast<int>(Element::int64) == PERCEPTILE_INT64 &&
              static_cast<int>(Memory::device) == PERCEPTILE_DEVICE);

MatrixView view_of(const perceptile_matrix* matrix, const char* name) {
  const auto [data, rows, columns, stride, element, memory] = *required(matrix, name);
  return {data, rows, columns, stride == 0 ? columns : stride, Element{element}, Memory{memory}};
}

MatrixView view_if_given(const perceptile_matrix* matrix) {
  return matrix == nullptr ? MatrixView{} : view_of(matrix, "");
}

}  // namespace
}  // namespace perceptile::c_api

using namespace perceptile;
using namespace perceptile::c_api;

const char* perceptile_last_error() { return last_error.data(); }

perceptile_net* perceptile_create(const char* recipe, const char* device, int32_t inputs, int32_t classes) {
  return result_of([&] {
    const Recipe settings = recipe == nullptr ? Recipe{} : recipe_of(recipe);
    return new perceptile_net{{initial_model(settings, inputs, classes), settings, device_of(device)}};
  });
}

perceptile_net* perceptile_load(const char* file, const char* recipe, const char* device) {
  return result_of([&] {
    const auto settings = recipe == nullptr ? std::nullopt : std::optional(recipe_of(recipe));
    return new perceptile_net{{Model::load(required(file, "file")), settings, device_of(device)}};
  });
}

int perceptile_save(const perceptile_net* net, const char* file) {
  return status_of([&] { net_of(net).model().save(required(file, "file")); });
}

void perceptile_destroy(perceptile_net* net) { delete net; }

int perceptile_step(perceptile_net* net, const float* samples, int64_t count, int32_t height, int32_t width,
                    const int32_t* labels, float rate, double* loss) {
  return status_of([&] {
    const StepStats stats = net_of(net).step({samples, count, height, width}, labels, rate);
    if (loss != nullptr) *loss = stats.loss;
  });
}

int perceptile_fit(perceptile_net* net, const float* samples, int64_t count, int32_t height, int32_t width,
                   const int32_t* labels, perceptile_callback after_epoch, void* context) {
  return status_of([&] {
    net_of(net).fit({samples, count, height, width}, labels, [&](const EpochStats& stats) {
      return after_epoch == nullptr ||
             after_epoch(context, stats.epoch, stats.train_loss, stats.validation_errors) == 0;
    });
  });
}

int perceptile_predict(const perceptile_net* net, const float* samples, int64_t count, int32_t height,
                       int32_t width, int32_t* labels, float* scores) {
  return status_of([&] {
    const Handle& handle = net_of(net);
    if (labels != nullptr && handle.is_regression())
      throw Error("the net is a regression, so 'labels' must be null");
    const int64_t classes = handle.network().classes();
    if (count < 0 || count > INT32_MAX)
      throw Error(fmt::format("there cannot be {} samples of {}x{}", count, height, width));
    std::vector<float> unwanted(scores == nullptr ? count * classes : 0);
    float* all = scores == nullptr ? unwanted.data() : scores;
    handle.score({samples, count, height, width}, all);
    for (int64_t row = 0; row < count && labels != nullptr; ++row)
      labels[row] = reference::best_class(classes, all + row * classes);
  });
}

int perceptile_inputs_for(const perceptile_net* net, const float* samples, int64_t count, int32_t height,
                          int32_t width, float* inputs) {
  return status_of([&] {
    net_of(net).write_inputs({samples, count, height, width},
                             count > 0 ? required(inputs, "inputs") : inputs);
  });
}

int perceptile_infer(const perceptile_net* net, const perceptile_matrix* x, const perceptile_matrix* y,
                     void* stream) {
  return status_of([&] {
    const auto predict = [&](const Net& made) { made.predict(view_of(x, "x"), view_of(y, "y"), stream); };
    net_of(net).read_net(std::ref(predict));
  });
}

int perceptile_train(perceptile_net* net, const perceptile_matrix* x, const perceptile_matrix* targets,
                     const perceptile_matrix* weights, float rate, void* stream) {
  return status_of([&] {
    net_of(net).net().train(view_of(x, "x"), view_of(targets, "targets"), view_if_given(weights), rate,
                            stream);
  });
}

int perceptile_take_stats(perceptile_net* net, void* stream, double* loss, int64_t* errors) {
  return status_of([&] {
    const StepStats stats = net_of(net).net().take_stats(stream);
    if (loss != nullptr) *loss = stats.loss;
    if (errors != nullptr) *errors = stats.errors;
  });
}

int perceptile_forward(perceptile_net* net, const perceptile_matrix* x, const perceptile_matrix* y,
                       void* stream) {
  return status_of([&] { net_of(net).net().forward(view_of(x, "x"), view_of(y, "y"), stream); });
}

int perceptile_backward(perceptile_net* net, const perceptile_matrix* dy, const perceptile_matrix* dx,
                        void* stream) {
  return status_of([&] { net_of(net).net().backward(view_of(dy, "dy"), view_if_given(dx), stream); });
}

int perceptile_update(perceptile_net* net, float rate, void* stream) {
  return status_of([&] { net_of(net).net().update(rate, stream); });
}

int perceptile_gradient(perceptile_net* net, const perceptile_matrix* flat, void* stream) {
  return status_of([&] { net_of(net).net().gradient(view_of(flat, "flat"), stream); });
}

int perceptile_set_parameters(perceptile_net* net, const perceptile_matrix* flat, void* stream) {
  return status_of([&] { net_of(net).net().set_parameters(view_of(flat, "flat"), stream); });
}

int perceptile_save_state(perceptile_net* net, const char* file) {
  return status_of([&] { net_of(net).net().save(required(file, "file")); });
}

perceptile_net* perceptile_load_state(const char* file, const char* device) {
  return result_of(
      [&] { return new perceptile_net{Handle(Net::load(required(file, "file"), device_of(device)))}; });
}

int perceptile_state_to_memory(perceptile_net* net, void* buffer, int64_t capacity, int64_t* size) {
  return status_of([&] {
    const std::vector<std::byte> saved = net_of(net).net().save();
    *required(size, "size") = std::ssize(saved);
    if (buffer == nullptr) return;
    if (capacity < *size)
      throw Error(fmt::format("the state takes {} bytes, but there is room for {}", *size, capacity));
    std::ranges::copy(saved, static_cast<std::byte*>(buffer));
  });
}

perceptile_net* perceptile_state_from_memory(const void* buffer, int64_t size, const char* device) {
  return result_of([&] {
    if (size < 0) throw Error(fmt::format("a state cannot have {} bytes", size));
    const std::span saved(static_cast<const std::byte*>(required(buffer, "buffer")), size);
    return new perceptile_net{Handle(Net::load(saved, device_of(device)))};
  });
}

int32_t perceptile_input_count(const perceptile_net* net) {
  return result_of([&] { return net_of(net).network().inputs(); });
}

int64_t perceptile_parameter_count(const perceptile_net* net) {
  return result_of([&] { return static_cast<int64_t>(net_of(net).network().parameter_count()); });
}

int32_t perceptile_class_count(const perceptile_net* net) {
  return result_of([&] { return static_cast<int32_t>(net_of(net).class_names().size()); });
}

const char* perceptile_class_name(const perceptile_net* net, int32_t label) {
  return result_of([&] {
    const std::vector<std::string>& names = net_of(net).class_names();
    if (label < 0 || label >= std::ssize(names)) {
      throw Error(fmt::format("the label {} is not one of the net's {} classes", label, names.size()));
    }
    return names[label].c_str();
  });
}
