// Linked into each kernel's shared object for a GPU, beside that object's own copy of the CUDA runtime. The
// linker sends it the registration of every device variable. It is compiled at run time, and declares the little
// that it needs of CUDA, whose headers would take ten times as long.
#include <stdlib.h>
#include <string.h>

extern "C" {
void __real___cudaRegisterVar(void**, char*, char*, const char*, int, size_t, int, int);
int cudaMemcpyFromSymbol(void*, const void*, size_t, size_t, int);
int cudaGetLastError(void);
const char* cudaGetErrorName(int);
}

namespace {

struct Variable {
  const char* symbol;
  const char* name;
  size_t bytes;
  char* first_value;
  Variable* next;
};

Variable* variables = nullptr;

}  // namespace

extern "C" void __wrap___cudaRegisterVar(void** module, char* symbol, char* address, const char* name, int external,
                                         size_t bytes, int constant, int global) {
  if (constant == 0) variables = new Variable{symbol, name, bytes, nullptr, variables};
  __real___cudaRegisterVar(module, symbol, address, name, external, bytes, constant, global);
}

/// The name of a variable that is not as the first call found it, or "".
extern "C" const char* perceptile_probe_changed_variable() {
  const int device_to_host = 2;
  for (Variable* variable = variables; variable != nullptr; variable = variable->next) {
    char* value = static_cast<char*>(calloc(variable->bytes, 1));
    cudaMemcpyFromSymbol(value, variable->symbol, variable->bytes, 0, device_to_host);
    if (variable->first_value == nullptr) {
      variable->first_value = value;
      continue;
    }
    const bool changed = memcmp(value, variable->first_value, variable->bytes) != 0;
    free(value);
    if (changed) return variable->name;
  }
  return "";
}

extern "C" const char* perceptile_probe_last_error() {
  const int status = cudaGetLastError();
  return status == 0 ? "" : cudaGetErrorName(status);
}
