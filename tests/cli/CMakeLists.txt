if(NOT TARGET perceptile)
  return()
endif()

# So that building the tests alone also builds what these run.
add_custom_target(test-cli ALL DEPENDS perceptile)

# The suite cli-files reads users' files, where the sanitizers have most to find. cli-runs trains, where they cost most.
file(GLOB runs CONFIGURE_DEPENDS test_*.py)
set(files ${runs})
set(reading "/test_(bad_input|columns|https|inspect|picture_formats|pictures|sources|tables)\\.py$")
list(FILTER files INCLUDE REGEX ${reading})
list(FILTER runs EXCLUDE REGEX ${reading})

foreach(part files runs)
  if(cli-${part} IN_LIST PERCEPTILE_OMITTED_SUITES)
    continue()
  endif()
  add_test(NAME cli-${part} COMMAND ${PROJECT_SOURCE_DIR}/tests/support/run_pytest ${${part}})
  # They are long, so their cost makes them start early.
  set_tests_properties(cli-${part} PROPERTIES
    COST 1000 LABELS cli SKIP_RETURN_CODE 77 ENVIRONMENT PERCEPTILE_BIN=$<TARGET_FILE:perceptile>)
endforeach()

if(TEST cli-runs AND TARGET perceptile-testbed)
  add_dependencies(test-cli perceptile-testbed)
endif()
