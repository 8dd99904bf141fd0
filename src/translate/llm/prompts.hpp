// What a language model is asked.
#pragma once

#include "testbed/bundle/function.hpp"
#include "translate/source.hpp"

namespace perceptile::translate {

std::string request_for_cuda(const Source& source);
std::string request_from_cuda(const std::string& cuda);
std::string request_from_fortran(const std::string& fortran, const std::string& declaration);
std::string request_for_inputs(const std::string& code, const testbed::bundle::Function& function, int count);
/// `reason` is the compiler's message or a counterexample.
std::string request_for_repair(const std::string& reason);

}  // namespace perceptile::translate
