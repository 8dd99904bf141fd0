target_sources(perceptile_core PRIVATE boundary.cpp descriptor.cpp host_kernels.cpp kernel.cpp launcher.cpp step.cpp)
target_link_libraries(perceptile_core PRIVATE ${CMAKE_DL_LIBS})
