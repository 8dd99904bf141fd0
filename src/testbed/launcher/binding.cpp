#include "testbed/launcher/binding.hpp"

#include <fmt/ranges.h>

#include "perceptile/error.hpp"
#include "testbed/function/harness/interface.h"
#include "util/text.hpp"

namespace perceptile::testbed::launcher {
namespace {

using Slot = Binding::Slot;

class Matcher {
 public:
  Matcher(std::vector<Parameter>& parameters, std::vector<Slot>& slots, const std::vector<int>& kinds)
      : parameters_(parameters), slots_(slots), kinds_(kinds), is_settled_(slots.size()) {}

  [[nodiscard]] bool is_settled(std::size_t slot) const { return is_settled_[slot]; }
  [[nodiscard]] bool is_pointer(std::size_t slot) const { return kinds_[slot] >= PERCEPTILE_KIND_POINTER; }
  [[nodiscard]] int element_of(std::size_t slot) const { return kinds_[slot] % PERCEPTILE_KIND_POINTER; }

  void settle(std::size_t slot, Slot::Kind kind, const std::string& expression = "") {
    is_settled_[slot] = true;
    slots_[slot].kind = kind;
    slots_[slot].expression = expression;
    if (element_of(slot) < PERCEPTILE_KIND_VOID) slots_[slot].type = static_cast<Scalar>(element_of(slot));
  }

  void pass(std::size_t slot, std::size_t index) {
    settle(slot, Slot::Kind::parameter);
    slots_[slot].parameter = index;
    parameters_[index].is_passed = true;
    if (element_of(slot) != PERCEPTILE_KIND_VOID) parameters_[index].stored = slots_[slot].type;
  }

  void by_name(bool ignores_case) {
    const auto key = [&](const std::string& name) { return ignores_case ? lower_case(name) : name; };
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
      for (std::size_t i = 0; i < parameters_.size(); ++i) {
        if (fits(slot, i) && key(slots_[slot].name) == key(parameters_[i].name)) pass(slot, i);
      }
    }
  }

  /// Among those of one sort, if both sides have as many left.
  void by_order() {
    for (std::size_t first = 0; first < parameters_.size(); ++first) {
      std::vector<std::size_t> open;
      std::vector<std::size_t> left;
      for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
        if (fits(slot, first)) open.push_back(slot);
      }
      for (std::size_t i = 0; i < parameters_.size() && !open.empty(); ++i) {
        if (fits(open[0], i)) left.push_back(i);
      }
      for (std::size_t i = 0; i < open.size() && open.size() == left.size(); ++i) pass(open[i], left[i]);
    }
  }

 private:
  [[nodiscard]] bool fits(std::size_t slot, std::size_t index) const {
    const Parameter& parameter = parameters_[index];
    if (is_settled_[slot] || parameter.is_passed || parameter.is_array != is_pointer(slot)) return false;
    const int element = element_of(slot);
    return element == PERCEPTILE_KIND_VOID ||
           (element < PERCEPTILE_KIND_VOID && is_real(static_cast<Scalar>(element)) == parameter.is_real());
  }

  std::vector<Parameter>& parameters_;
  std::vector<Slot>& slots_;
  const std::vector<int>& kinds_;
  std::vector<bool> is_settled_;
};

}  // namespace

Binding::Binding(const Reference& reference, const Signature& launcher, const std::vector<int>& kinds,
                 const Task& task) {
  const Signature& function = reference.signature();
  for (const Scalar type : reference.types()) {
    const bool is_result = parameters.size() == function.parameters.size();
    parameters.push_back({.name = is_result ? "result" : function.parameters[parameters.size()].name,
                          .is_array = is_result || function.parameters[parameters.size()].is_array,
                          .in_reference = type,
                          .stored = function::is_real(type) ? Scalar::f32 : type});
  }
  if (kinds.size() != launcher.parameters.size() + 1)
    throw Error(fmt::format("the parameters of {} cannot be read", launcher.name));
  for (const Signature::Parameter& parameter : launcher.parameters) slots.push_back({.name = parameter.name});
  returns_result = !function.result.empty() && !launcher.result.empty();
  if (returns_result) slots.push_back({.name = "result"});

  Matcher matcher(parameters, slots, kinds);
  if (returns_result) matcher.pass(slots.size() - 1, parameters.size() - 1);
  for (std::size_t slot = 0; slot < slots.size(); ++slot) {
    if (kinds[slot] == PERCEPTILE_KIND_STREAM) matcher.settle(slot, Slot::Kind::stream);
    if (std::ranges::count(parameters, slots[slot].name, &Parameter::name) > 0) continue;
    for (const auto& [kind, texts] :
         {std::pair(Slot::Kind::value, task.settings), std::pair(Slot::Kind::scratch, task.scratch)}) {
      for (const auto& [name, value] : assignments_in(texts)) {
        if (name != slots[slot].name) continue;
        if (matcher.is_pointer(slot) !=
            (kind == Slot::Kind::scratch || value.starts_with("null") || value == "NULL"))
          throw Error(fmt::format("{0} is {1}", name,
                                  matcher.is_pointer(slot)
                                      ? "a pointer, so give it --scratch NAME=ELEMENTS or --set NAME=null"
                                      : "no pointer, so give it --set NAME=VALUE"));
        matcher.settle(slot, kind, value);
      }
    }
  }
  matcher.by_name(false);
  matcher.by_name(true);
  matcher.by_order();
  for (std::size_t slot = 0; slot < launcher.parameters.size(); ++slot) {
    const std::string& value = launcher.parameters[slot].default_value;
    if (!matcher.is_settled(slot) && !value.empty()) matcher.settle(slot, Slot::Kind::value, value);
  }
  matcher.by_order();
  for (std::size_t slot = 0; slot < slots.size(); ++slot) {
    if (matcher.is_settled(slot)) continue;
    const std::string& name = slots[slot].name;
    throw Error(fmt::format(
        "{} has no parameter that fits {} of {}; {}", function.name, name, launcher.name,
        matcher.element_of(slot) == PERCEPTILE_KIND_OTHER
            ? "only numbers and arrays of numbers can be passed, so call it from a launcher that takes those"
        : matcher.is_pointer(slot) ? fmt::format("pass --scratch {0}=ELEMENTS or --set {0}=null", name)
                                   : fmt::format("pass --set {}=VALUE", name)));
  }
}

std::string Binding::arguments() const {
  std::vector<std::string> words;
  for (const Slot& slot : std::span(slots).first(slots.size() - (returns_result ? 1 : 0)))
    words.push_back(slot.kind == Slot::Kind::parameter ? parameters[slot.parameter].name
                    : slot.kind == Slot::Kind::value   ? slot.expression
                                                       : slot.name);
  return fmt::format("({})", fmt::join(words, ", "));
}

}  // namespace perceptile::testbed::launcher
