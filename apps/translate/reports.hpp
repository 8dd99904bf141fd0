// The forms that results take. docs/translate.md describes them.
#pragma once

#include "score.hpp"

namespace perceptile::translate {

std::string attempt_line(const Attempt& attempt);
/// `bundle` is the folder that was written, if one was.
std::string attempt_text(const Attempt& attempt, const Settings& settings, const std::string& bundle);
std::string attempt_json(const Attempt& attempt, const Settings& settings, const std::string& bundle);
std::string score_text(const Score& score, const Settings& settings);
std::string score_json(const Score& score, const Settings& settings);
std::string error_json(std::string_view message);

}  // namespace perceptile::translate
