// A Model as a safetensors file. docs/reference/formats.md describes it for other programs.
#pragma once

#include <string_view>

#include "model/safetensors.hpp"
#include "perceptile/model.hpp"

namespace perceptile {

constexpr int newest_model_version = 4;

/// A `Net` stores its optimiser in tensors whose names start with this, and a Model passes over them.
constexpr std::string_view optimizer_prefix = "optimizer.";

/// The tensors are views of the model.
struct ModelFile {
  safetensors::Tensors tensors;
  safetensors::Metadata metadata;
};

ModelFile file_of(const Model& model);
Model model_in(const safetensors::File& stored);

}  // namespace perceptile
