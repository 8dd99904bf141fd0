// From a file of any format to its samples or its labels. The content decides the format, never the name.
#pragma once

#include "io/labels.hpp"
#include "io/reading.hpp"
#include "model/content.hpp"

namespace perceptile {

/// The samples have labels if the file is a table with a label column. The format says `picture_files` if the
/// file is one picture, in colour or as a grid of text.
Samples read_samples(Content content, Reading reading);

/// Gives `samples` the labels in `content`.
void read_labels(Content content, const LoadOptions& options, Samples& samples,
                 const std::optional<Schema>& schema = {});

/// One file of samples and one of labels.
Samples read_pair(Content samples, Content labels, Reading reading);

}  // namespace perceptile
