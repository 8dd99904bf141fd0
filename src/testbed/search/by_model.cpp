// A language model as a proposer, and as the predictor of --judges, whose opinions only order the queue.

#include <fmt/format.h>

#include "testbed/search/proposers.hpp"
#include "util/text.hpp"

namespace perceptile::testbed::search {
namespace {

constexpr std::size_t max_shown_kernels = 5, max_shown_rejections = 3, max_shown_reason_bytes = 600;

struct Topic {
  const char* name;
  const char* question;
  std::array<const char*, 2> gates;  ///< whose results answer the question
};
constexpr std::array<Topic, 3> topics{
    {{"compile", "Does nvcc compile this file without errors?", {"build", "build"}},
     {"memory", "Is this kernel free of races, and of accesses out of bounds?", {"memory", "sanitizers"}},
     {"numerics", "Does this kernel give the right result for every size?", {"exact", "rounding"}}}};

ChatReply ask_in_time(Endpoint endpoint, const std::string& request, const Ticket& ticket) {
  endpoint.budget_seconds = ticket.seconds_left();
  return chat(endpoint, {{"user", request}}, ticket.seed);
}

std::string profile_of(const Candidate& candidate) {
  if (!candidate.to_builtin) return "It was not timed.";
  std::string text = fmt::format("It takes {:.2f} us, which is {:.2f} times as long as the baseline.",
                                 candidate.microseconds, candidate.to_builtin->value);
  if (candidate.resources)
    text += fmt::format(" It uses {} registers and {} bytes of static shared memory.",
                        candidate.resources->registers, candidate.resources->shared_bytes);
  return text;
}

/// Until a solution is verified, the model translates the task, and repairs its last try.
std::string request_for_solution(const Archive& archive, const std::string& history) {
  const TorchTask& task = archive.objective.torch_task.value();
  std::string text = fmt::format("This is a PyTorch task.\n\n{}\n\n", fenced("python", task.source));
  const auto is_rejected = [](const auto& entry) { return entry.second.state == Candidate::State::rejected; };
  const auto last = std::find_if(archive.all().rbegin(), archive.all().rend(), is_rejected);
  const bool is_translated = !archive.verified().empty();
  if (is_translated) text += "These solutions are verified. The slowest comes first.\n\n";
  if (!is_translated && last != archive.all().rend())
    text += fmt::format("The last try was:\n{}\n\n", fenced("", last->second.text));
  const std::string form =
      task.extension == ".cu"
          ? fmt::format(
                "a PyTorch extension in one .cu file, whose PYBIND11_MODULE defines {0} with the "
                "parameters of {0}_fn",
                task.entry)
          : fmt::format(
                "a Python file that defines {}, with the reference's parameters, and launches its own "
                "CUDA kernels through torch.utils.cpp_extension.load_inline, or Triton kernels",
                task.entry);
  return fmt::format(
      "{}{}Write {}: {}. It must give the same results for any values, on the current stream, and may not "
      "call "
      "the reference. Reply with the whole file in one code block.",
      text, history, is_translated ? "a faster solution" : "a solution", form);
}

/// The verified kernels with their times, and the last rejections.
std::string history_of(const Archive& archive, const std::vector<const Candidate*>& shown) {
  const bool is_python = archive.winners_file().extension() == ".py";
  std::string text;
  for (const Candidate* candidate : shown)
    text += fmt::format("{}\n{}\n\n", profile_of(*candidate),
                        fenced(is_python ? "python" : "cuda", candidate->text));
  std::size_t rejections = 0;
  for (auto entry = archive.all().rbegin(); entry != archive.all().rend(); ++entry) {
    const Candidate& candidate = entry->second;
    if (candidate.state != Candidate::State::rejected || ++rejections > max_shown_rejections) continue;
    text += fmt::format("A recent try was rejected at the {} gate:\n{}\n\n", candidate.gate,
                        fenced("", candidate.reason.substr(0, max_shown_reason_bytes)));
  }
  return text;
}

std::string request_for_kernel(const Archive& archive, const std::vector<const Candidate*>& shown) {
  const Objective& objective = archive.objective;
  if (objective.torch_task) return request_for_solution(archive, history_of(archive, shown));
  const Operation* operation = objective.is_launcher ? nullptr : &operation_named(objective.operation);
  std::string text =
      operation != nullptr
          ? fmt::format("These verified CUDA kernels compute {}: {}.", operation->name, operation->summary)
          : fmt::format("These CUDA files have passed `perceptile-testbed {}`.", objective.operation);
  text += " The slowest comes first.\n\n" + history_of(archive, shown);
  const std::string card = objective.card == "host" ? "" : ", on an " + objective.card;
  if (operation == nullptr)
    return text + fmt::format(
                      "Make the launcher faster{}. Keep its name, its parameters and its precision, and the "
                      "sizes that it takes. Reply with the whole file in one code block.",
                      card);
  text += "Write a faster kernel. It is timed on";
  for (const perceptile_dims& shape : archive.objective.shapes)
    text += fmt::format(" ({})", operation->describe(shape));
  return text + fmt::format(
                    "{}. It must be right for every size and leading dimension, in the same precision. Its "
                    "launch may only enqueue work on the stream, with no library, allocation or state. Keep "
                    "perceptile_exported_kernel. Reply with the whole file in one code block.",
                    card);
}

/// The last "yes" or "no" counts, since a model may think aloud.
std::optional<bool> yes_or_no(const std::string& reply) {
  std::string plain = lower_case(reply);
  std::ranges::replace_if(plain, [](char c) { return c < 'a' || c > 'z'; }, ' ');
  std::istringstream words(plain);
  std::optional<bool> answer;
  for (std::string word; words >> word;) {
    if (word == "yes" || word == "no") answer = word == "yes";
  }
  return answer;
}

}  // namespace

Proposer model_proposer(const Endpoint& endpoint) {
  return {"model", [=](const Archive& archive, const Ticket& ticket) {
            std::vector<const Candidate*> shown = archive.verified();
            shown.resize(std::min(shown.size(), max_shown_kernels));
            std::vector<int> parents(shown.size());
            std::ranges::transform(shown, parents.begin(), &Candidate::number);
            std::ranges::reverse(shown);
            return Draft{parents, [=, request = request_for_kernel(archive, shown)] {
                           const ChatReply reply = ask_in_time(endpoint, request, ticket);
                           if (const auto code = reply.code()) return *code;
                           throw Error(reply.cut_off.empty() ? "the reply holds no code" : reply.cut_off);
                         }};
          }};
}

std::map<std::string, bool> predict(const Endpoint& endpoint, const std::string& text, const Ticket& ticket) {
  std::map<std::string, bool> opinions;
  try {
    for (const Topic& topic : topics) {
      const std::string request =
          fmt::format("{}\n\n{} End with one word: yes or no.", fenced("cuda", text), topic.question);
      const ChatReply reply = ask_in_time(endpoint, request, ticket);
      if (const auto answer = yes_or_no(reply.text); answer && reply.cut_off.empty())
        opinions[topic.name] = *answer;
    }
  } catch (const Error&) {
    return opinions;
  }
  return opinions;
}

std::map<std::string, bool> outcomes_of(const Verdict& verdict) {
  std::map<std::string, bool> findings;
  // A PyTorch module faces only some of the gates.
  const auto status_of = [&](std::string_view name) {
    const auto gate = std::ranges::find(verdict.gates, name, &GateResult::name);
    return gate == verdict.gates.end() ? Status::not_run : gate->status;
  };
  for (const Topic& topic : topics) {
    const Status first = status_of(topic.gates[0]);
    const Status last = status_of(topic.gates[1]);
    if (first == Status::fail || last != Status::not_run) findings[topic.name] = last == Status::pass;
  }
  return findings;
}

}  // namespace perceptile::testbed::search
