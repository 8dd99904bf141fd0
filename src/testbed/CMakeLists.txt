add_subdirectory(shim)

perceptile_add_folder(USES engine kernels model sys util SOURCES
  baseline.cpp cache.cpp findings.cpp gpu.cpp gpu_turn.cpp probes.cpp report.cpp report_json.cpp runner.cpp sanitizers.cpp
  statistics.cpp verify.cpp timing/speed.cpp
  build/builder.cpp build/compiler_flags.cpp build/embedded.cpp build/imports.cpp build/symbols.cpp
  function/bundle.cpp function/entry.cpp function/expectation.cpp function/function.cpp function/gates.cpp
  function/grid_caps.cpp function/invoker.cpp function/oracle.cpp function/session.cpp function/tracer.cpp
  launcher/binding.cpp launcher/candidates.cpp launcher/domain.cpp launcher/domain_probes.cpp launcher/evaluate.cpp
  launcher/expected.cpp launcher/expression.cpp launcher/gates.cpp launcher/launcher_under_test.cpp
  launcher/reference.cpp launcher/session.cpp launcher/source.cpp launcher/widen.cpp
  operation/activation.cpp operation/case.cpp operation/compare.cpp operation/deform.cpp operation/linear.cpp
  operation/loss.cpp operation/operation.cpp operation/tensor.cpp operation/values.cpp
  operation/gates/coverage.cpp operation/gates/huge_calls.cpp operation/gates/routes.cpp
  operation/gates/kernel_under_test.cpp operation/gates/memory.cpp operation/gates/numbers.cpp
  operation/gates/sanitizers.cpp operation/gates/shapes.cpp operation/gates/single_calls.cpp
  operation/gates/snapshot.cpp operation/gates/staging.cpp operation/gates/timing.cpp operation/gates/training.cpp
  operation/gates/training_jobs.cpp operation/gates/weak.cpp
  search/archive.cpp search/by_command.cpp search/by_model.cpp search/by_parameters.cpp search/evaluator.cpp
  search/plan.cpp search/search.cpp search/torch_task.cpp search/tunables.cpp
  worker/device.cpp worker/host_device.cpp worker/shim_probe.cpp worker/training.cpp worker/worker.cpp)
target_compile_definitions(perceptile_testbed PRIVATE PERCEPTILE_VERSION="${PROJECT_VERSION}")
target_link_libraries(perceptile_testbed PUBLIC perceptile::core perceptile::io
  PRIVATE perceptile_shim_build nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX Threads::Threads ZLIB::ZLIB
          ${CMAKE_DL_LIBS})
if(PERCEPTILE_HAS_CUDA)
  target_sources(perceptile_testbed PRIVATE
    timing/cublas.cpp timing/timer.cpp
    worker/benchmark.cpp worker/far_memory.cpp worker/gpu_device.cpp worker/linked_kernels.cpp worker/poison.cu
    worker/time_launchers.cpp)
  target_link_libraries(perceptile_testbed PRIVATE CUDA::cudart_static)
else()
  target_sources(perceptile_testbed PRIVATE worker/no_gpu.cpp)
endif()

# What build/embedded.cpp holds.
set(directives "")
set(embedded "")
macro(embed name file)
  list(APPEND embedded ${file})
  string(APPEND directives "R\"(.asciz \"${name}\"\n.quad 2f - 1f\n1: .incbin \"${file}\"\n2:\n)\"\n")
endmacro()
macro(embed_folder name folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*)
  foreach(file IN LISTS files)
    embed(${name}/${file} ${folder}/${file})
  endforeach()
endmacro()
embed_folder(include ${PROJECT_SOURCE_DIR}/include)
embed_folder(include/harness ${CMAKE_CURRENT_SOURCE_DIR}/function/harness)
embed_folder(kernels ${PROJECT_SOURCE_DIR}/kernels)
embed_folder(starters ${CMAKE_CURRENT_SOURCE_DIR}/starters)
embed_folder(shim/include ${CMAKE_CURRENT_SOURCE_DIR}/shim/include)
get_target_property(generated_folder perceptile_shim_runtime GENERATED_FOLDER)
get_target_property(generated_headers perceptile_shim_runtime GENERATED_HEADERS)
foreach(header IN LISTS generated_headers)
  embed(shim/include/${header} ${generated_folder}/${header})
endforeach()
embed(shim/runtime.o ${PERCEPTILE_SHIM_RUNTIME})
embed(shim/exports.map ${CMAKE_CURRENT_SOURCE_DIR}/shim/exports.map)
embed(probe.cpp ${CMAKE_CURRENT_SOURCE_DIR}/build/probe.inc)
file(CONFIGURE OUTPUT embedded_files.inc CONTENT "@directives@" @ONLY)
target_include_directories(perceptile_testbed PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(build/embedded.cpp PROPERTIES OBJECT_DEPENDS "${embedded}")
add_dependencies(perceptile_testbed perceptile_shim_runtime)
