// Labels that have a file of their own.
#pragma once

#include "io/labels.hpp"
#include "io/reading.hpp"
#include "model/content.hpp"

namespace perceptile {

/// Gives each of `samples` its label or its targets: by a key if the file has one, and otherwise by position.
void read_label_file(Content& content, const Reading& reading, Samples& samples);

}  // namespace perceptile
