// From IDX files to a Dataset. Until `make_dataset`, a Split's labels are the numbers that the file holds.
#pragma once

#include <optional>
#include <string>

#include "data/content.hpp"
#include "perceptile/dataset.hpp"

namespace perceptile {

/// A split with no labels yet.
Split read_images(Content content);
void read_labels(Content content, Split& split);
Split read_split(Content images, Content labels);

/// Names the distinct training labels, in rising order, as the classes, and turns the labels into indices.
Dataset make_dataset(std::string name, Split train, std::optional<Split> test = {});

}  // namespace perceptile
