target_sources(perceptile_core PRIVATE descriptor.cpp kernel.cpp)
target_link_libraries(perceptile_core PRIVATE ${CMAKE_DL_LIBS})
