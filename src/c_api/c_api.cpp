// Turns C's arguments into C++'s, and exceptions into statuses.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <exception>
#include <new>
#include <string_view>

#include "c_api/net.hpp"
#include "perceptile/perceptile.h"
#include "reference/loss.hpp"

struct perceptile_net {
  perceptile::c_api::Net net;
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
    const std::vector<float> all = net_of(net).scores({samples, count, height, width});
    if (scores != nullptr) std::ranges::copy(all, scores);
    if (labels == nullptr) return;
    if (net_of(net).model().is_regression()) throw Error("the net is a regression, so 'labels' must be null");
    const int64_t classes = std::ssize(net_of(net).class_names());
    for (int64_t row = 0; row < count; ++row)
      labels[row] = reference::best_class(classes, &all[row * classes]);
  });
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
