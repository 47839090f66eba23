find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

# The benchmark's processes take turns through flock().
if(NOT WIN32)
  anygpu_add_test(bench ${CMAKE_COMMAND} -E env ANYGPU_PROGRAM=$<TARGET_FILE:anygpu>
                  PYTHONPATH=${PROJECT_SOURCE_DIR}/bench
                  ${Python3_EXECUTABLE} -B -m unittest discover -v -s tests/bench)
endif()
