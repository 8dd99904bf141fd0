# Figures and the run report. Only the programs use it, so it is not installed.
add_library(perceptile_report STATIC chart.cpp history.cpp html.cpp page.cpp sheet.cpp test_sections.cpp)
perceptile_source_target(perceptile_report)
target_include_directories(perceptile_report SYSTEM PRIVATE ${STB_INCLUDE_DIR})
target_link_libraries(perceptile_report PUBLIC perceptile::io)
# The library does the work. This code takes no time to run, but long to optimise.
target_compile_options(perceptile_report PRIVATE -O0 ${PERCEPTILE_LIGHT_SANITIZING})

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS style.css)
file(READ style.css style)
file(CONFIGURE OUTPUT style.inc CONTENT "R\"css(@style@)css\"\n" @ONLY)
target_include_directories(perceptile_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
