target_sources(perceptile_tester PRIVATE conversation.cpp fortran.cpp prompts.cpp proposals.cpp)
target_link_libraries(perceptile_tester PRIVATE nlohmann_json::nlohmann_json)
