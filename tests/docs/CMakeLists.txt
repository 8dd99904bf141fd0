add_test(NAME "docs: links" COMMAND ${PROJECT_SOURCE_DIR}/tests/support/run_pytest ${CMAKE_CURRENT_SOURCE_DIR}/test_links.py)
set_tests_properties("docs: links" PROPERTIES LABELS docs SKIP_RETURN_CODE 77)
