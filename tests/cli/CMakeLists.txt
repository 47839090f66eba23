find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

file(GLOB modules CONFIGURE_DEPENDS test_*.py)
foreach(module IN LISTS modules)
  cmake_path(GET module STEM name)
  string(REPLACE test_ cli_ suite ${name})
  anygpu_add_test(${suite} ${CMAKE_COMMAND} -E env ANYGPU_PROGRAM=$<TARGET_FILE:anygpu>
                  ${Python3_EXECUTABLE} -B -m unittest discover -v -s tests/cli -p ${name}.py)
endforeach()

set(slow cli_accuracy cli_model_zoo cli_published cli_random_nets cli_taking_turns)
set_tests_properties(${slow} PROPERTIES LABELS full)
# Without the data that they need, these suites skip, and ctest says so.
set_tests_properties(${slow} cli_reference cli_wild
                     PROPERTIES SKIP_REGULAR_EXPRESSION "\nOK \\(skipped")
