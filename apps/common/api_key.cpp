#include "common/api_key.hpp"

#include <sys/prctl.h>

#include <cstdlib>
#include <cstring>

#include "util/files.hpp"

namespace perceptile::app {
namespace {

constexpr const char* key_variable = "PERCEPTILE_API_KEY";

}  // namespace

void erase_api_key() {
  // /proc/PID/environ shows these very bytes, and `unsetenv` only drops the pointer to them.
  if (char* value = std::getenv(key_variable)) explicit_bzero(value, std::strlen(value));
  unsetenv(key_variable);
}

std::string take_api_key() {
  std::string key = environment(key_variable);
  erase_api_key();
  // This closes /proc/PID/mem and ptrace to the user's other processes, and keeps the key out of core dumps.
  if (!key.empty()) prctl(PR_SET_DUMPABLE, 0);
  // A line's end would start another header.
  std::erase_if(key, [](unsigned char c) { return c <= ' '; });
  return key;
}

}  // namespace perceptile::app
