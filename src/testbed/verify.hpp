#pragma once

#include <functional>

#include "testbed/verdict.hpp"

namespace perceptile::testbed {

class Builder;
using Keep = std::function<void(Builder&, const std::filesystem::path& shared_object)>;

/// Puts a file, or a kernel that builtins.hpp names, through the gates. Throws an Error only if the file
/// cannot be read or the machine lacks a compiler. Safe from several threads, which take turns for the timing
/// gate. A verdict that passes gives its shared object to `keep`, before that is removed.
Verdict verify(const std::string& source, const Options& options, const Keep& keep = {});

}  // namespace perceptile::testbed
