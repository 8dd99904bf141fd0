// The flags that name a language model, for the translator and the search.
#pragma once

#include "common/options.hpp"
#include "sys/chat.hpp"

namespace perceptile::app {

class ModelFlags {
 public:
  ModelFlags(CLI::App& command, Endpoint& endpoint)
      : command_(command),
        url_(command.add_option("--endpoint", endpoint.url,
                                "An OpenAI-compatible server, as in http://localhost:8080/v1")) {
    url_->type_name("URL")->group("Model")->check([](const std::string& text) {
      return text.starts_with("http://") || text.starts_with("https://")
                 ? ""
                 : "it must start with http:// or https://";
    });
    url_->needs(add_path(command, "--model", endpoint.model, "NAME",
                         "The model to ask for; a key comes from PERCEPTILE_API_KEY")
                    ->group("Model")
                    ->needs(url_));
    add("--temperature", endpoint.temperature, 0.0, 2.0, "Of the sampling");
    add("--max-tokens", endpoint.max_tokens, 1, 1'000'000, "In a reply");
    add("--request-timeout", endpoint.seconds, 0.1, 86400.0, "Seconds for one request")
        ->default_str("600+max-tokens");
    add("--retries", endpoint.retries, 0, 100, "After a time-out, a 429 or a 5xx");
  }

  template <typename Number>
  CLI::Option* add(const char* flag, Number& number, Number low, Number high, const char* help) const {
    return command_.add_option(flag, number, help)
        ->type_name("N")
        ->group("Model")
        ->needs(url_)
        ->capture_default_str()
        ->check(number_from(low, high));
  }

  void add_switch(const char* flag, bool& is_on, const char* help) const {
    command_.add_flag(flag, is_on, help)->group("Model")->needs(url_);
  }

 private:
  CLI::App& command_;
  CLI::Option* url_;
};

}  // namespace perceptile::app
