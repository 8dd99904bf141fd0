add_subdirectory(shim)
add_subdirectory(operations)

perceptile_add_folder(USES engine kernels model sys util SOURCES
  baseline.cpp cache.cpp gpu.cpp gpu_turn.cpp snapshot.cpp statistics.cpp
  trial.cpp verify.cpp
  build/builder.cpp build/embedded.cpp build/imports.cpp
  bundle/bundle.cpp bundle/entry.cpp bundle/expectation.cpp bundle/function.cpp bundle/invoker.cpp bundle/judge.cpp
  bundle/oracle.cpp bundle/session.cpp bundle/tracer.cpp bundle/verify.cpp
  gates/lessons.cpp gates/memory.cpp gates/numbers.cpp gates/sanitizers.cpp gates/shapes.cpp gates/single_calls.cpp
  gates/staging.cpp gates/timing.cpp gates/training.cpp gates/weak.cpp
  search/archive.cpp search/by_command.cpp search/by_model.cpp search/by_parameters.cpp search/referee.cpp
  search/search.cpp search/tunables.cpp
  worker/host_rig.cpp worker/lesson.cpp worker/rig.cpp worker/worker.cpp)
target_compile_definitions(perceptile_testbed PRIVATE PERCEPTILE_VERSION="${PROJECT_VERSION}")
target_link_libraries(perceptile_testbed PUBLIC perceptile_operations perceptile::io
  PRIVATE perceptile_shim_build nlohmann_json::nlohmann_json Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS})
if(PERCEPTILE_HAS_CUDA)
  target_sources(perceptile_testbed PRIVATE
    worker/cublas.cpp worker/far_memory.cpp worker/gpu_rig.cpp worker/linked.cpp worker/poison.cu worker/race.cpp)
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
embed_folder(include/harness ${CMAKE_CURRENT_SOURCE_DIR}/bundle/harness)
embed_folder(kernels ${PROJECT_SOURCE_DIR}/kernels)
embed_folder(starters ${CMAKE_CURRENT_SOURCE_DIR}/starters)
embed_folder(shim/include ${CMAKE_CURRENT_SOURCE_DIR}/shim/include)
get_target_property(generated_folder perceptile_shim_runtime GENERATED_FOLDER)
get_target_property(generated_headers perceptile_shim_runtime GENERATED_HEADERS)
foreach(header IN LISTS generated_headers)
  embed(shim/include/${header} ${generated_folder}/${header})
endforeach()
embed(shim/runtime.o ${PERCEPTILE_SHIM_RUNTIME})
embed(probe.cpp ${CMAKE_CURRENT_SOURCE_DIR}/build/probe.inc)
file(CONFIGURE OUTPUT embedded_files.inc CONTENT "@directives@" @ONLY)
target_include_directories(perceptile_testbed PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(build/embedded.cpp PROPERTIES OBJECT_DEPENDS "${embedded}")
add_dependencies(perceptile_testbed perceptile_shim_runtime)
