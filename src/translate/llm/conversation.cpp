#include "translate/llm/conversation.hpp"

#include <fmt/format.h>

#include "sys/chat.hpp"

namespace perceptile::translate {
namespace {

constexpr std::size_t max_reason_bytes = 2000;
constexpr const char* one_block = "Reply with the whole file in one code block, with no main function.\n\n";

std::string launcher_declaration(const Source& source) {
  std::string text = "cudaError_t " + source.name() + "_launch(";
  for (const Parameter& parameter : source.parameters()) {
    const CXType type = parameter.type.kind == CXType_Enum
                            ? clang_getEnumDeclIntegerType(clang_getTypeDeclaration(parameter.type))
                            : parameter.type;
    text += fmt::format("{}{}{}{}, ", parameter.is_pointer && parameter.is_const ? "const " : "",
                        type.kind == CXType_Bool ? "bool" : spelling(type), parameter.is_pointer ? "* " : " ",
                        parameter.name);
  }
  if (source.result().kind != CXType_Void) text += spelling(source.result()) + "* result, ";
  return text + "cudaStream_t stream)";
}

}  // namespace

std::string request_for_cuda(const Source& source) {
  return fmt::format(
      "Translate the function {} to CUDA. Write __global__ kernels that share its work among many threads "
      "and blocks, and this host function, which launches them on the stream and returns "
      "cudaGetLastError():\n\n{}\n\nIts pointers are already on the device. The results must be the same for "
      "every size. {}{}",
      source.name(), launcher_declaration(source), one_block, fenced("cpp", source.text()));
}

std::string request_from_cuda(const std::string& cuda) {
  return fmt::format(
      "Translate this CUDA to one sequential C++ function that gives the same results. It takes the host "
      "function's parameters, with the same names and types, but no stream, and returns no error code. {}{}",
      one_block, fenced("cuda", cuda));
}

std::string request_from_fortran(const std::string& fortran, const std::string& declaration) {
  return fmt::format(
      "Translate this Fortran to C++ with this signature:\n\n{}\n\nEach pointer is to an array's first "
      "element, and arrays keep Fortran's column-major order. {}{}",
      declaration, one_block, fenced("fortran", fortran));
}

std::string request_for_inputs(const std::string& code, const testbed::function::Function& function,
                               int count) {
  std::string form;
  for (std::size_t i = 0; i + (function.returns ? 1 : 0) < function.parameters.size(); ++i) {
    const testbed::function::Parameter& parameter = function.parameters[i];
    form += fmt::format("{}{}{}", i > 0 ? ", \"" : "\"", parameter.name,
                        parameter.is_array ? "\": [1, 2, 3]" : "\": 3");
  }
  return fmt::format(
      "Write {} test inputs for this code that a wrong translation of it would fail. Give no expected "
      "results. A short array is repeated as far as the code reads. Reply with a JSON list in one code "
      "block, in this form:\n\n[{{{}}}]\n\n{}",
      count, form, fenced("", code));
}

std::string request_for_repair(const std::string& reason) {
  return fmt::format("That was not accepted:\n\n{}\n\nReply with the whole corrected file in one code block.",
                     fenced("", reason.substr(0, max_reason_bytes)));
}

std::vector<ChatMessage> few_shot_messages(const std::vector<Exchange>& examples,
                                           const std::string& request) {
  std::vector<ChatMessage> messages;
  for (const Exchange& example : examples)
    messages.insert(messages.end(), {{"user", example.request}, {"assistant", example.answer}});
  messages.push_back({"user", request});
  return messages;
}

Draft ask_with_repairs(const Endpoint& endpoint, std::vector<ChatMessage> messages, int repairs,
                       std::uint32_t seed,
                       const std::function<std::string(const std::string& code)>& flaw_of) {
  const std::size_t prompt_turns = messages.size();
  for (Draft draft;; ++draft.repairs) {
    const ChatReply reply = chat(endpoint, messages, seed + draft.repairs);
    // The block may have ended before the limit was reached.
    const auto code = reply.code();
    draft.flaw = code ? flaw_of(*code) : "the reply holds no code";
    if (!reply.cut_off.empty() && !draft.flaw.empty())
      draft.flaw = reply.cut_off + (code ? "; " + draft.flaw : "");
    if (draft.flaw.empty() || draft.repairs == repairs) return draft;
    // Only the last try is shown, so that the prompt does not grow.
    messages.resize(prompt_turns);
    const std::string answer =
        reply.text.empty() ? "(no reply)" : reply.text;  // servers refuse an empty turn
    messages.insert(messages.end(), {{"assistant", answer}, {"user", request_for_repair(draft.flaw)}});
  }
}

}  // namespace perceptile::translate
