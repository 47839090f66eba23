if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR CMAKE_CROSSCOMPILING)
  return()
endif()

add_subdirectory(fake)
set(vendors ${CMAKE_CURRENT_BINARY_DIR}/vendors)

anygpu_test_program(drivers anygpu_doctor)
target_compile_definitions(drivers_tests PRIVATE FAKE_VENDORS="${vendors}")
add_dependencies(drivers_tests fake_opencl)
anygpu_add_test(drivers drivers_tests --gtest_filter=-Fault23.*)
anygpu_add_test(drivers_tiles drivers_tests --gtest_filter=Fault23.*)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
foreach(name commands lenet tune)
  anygpu_add_test(drivers_${name} ${CMAKE_COMMAND} -E env ANYGPU_PROGRAM=$<TARGET_FILE:anygpu>
                  PYTHONPATH=tests/cli
                  ${Python3_EXECUTABLE} -B -m unittest discover -v -s tests/drivers -p test_${name}.py)
endforeach()
set_tests_properties(drivers_tiles drivers_lenet PROPERTIES LABELS full)
