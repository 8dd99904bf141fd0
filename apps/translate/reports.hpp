// Results as text and as JSON. docs/reference/translate.md describes them.
#pragma once

#include "translate/coverify/coverify.hpp"
#include "translate/score.hpp"

namespace perceptile::translate {

std::string attempt_line(const Attempt& attempt);
std::string round_line(int round, const Attempt& attempt);
/// `written` is the bundle or the file that was written, if one was.
std::string attempt_text(const Attempt& attempt, const Settings& settings, const std::string& written);
std::string attempt_json(const Attempt& attempt, const Settings& settings, const std::string& written);
std::string score_text(const Score& score, const Settings& settings);
std::string score_json(const Score& score, const Settings& settings);
std::string coverified_text(const Coverified& result);
std::string coverified_json(const Coverified& result);

}  // namespace perceptile::translate
