if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR CMAKE_CROSSCOMPILING OR NOT TARGET anygpu)
  return()
endif()

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

foreach(name bad_drivers doctor)
  anygpu_add_test(${name} ${CMAKE_COMMAND} -E env ANYGPU_PROGRAM=$<TARGET_FILE:anygpu>
                  ANYGPU_FAKE_DRIVER=$<TARGET_FILE:fake_opencl> PYTHONPATH=tests/cli
                  ${Python3_EXECUTABLE} -B -m unittest discover -v -s tests/doctor -p test_${name}.py)
endforeach()
