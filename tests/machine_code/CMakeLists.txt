if(NOT TARGET fake_opencl OR NOT TARGET anygpu_caffe)
  return()
endif()

add_executable(dump_kernels dump_kernels.cpp)
target_link_libraries(dump_kernels PRIVATE anygpu_caffe)
anygpu_set_warnings(dump_kernels)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
anygpu_add_test(machine_code ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/check.py ${PROJECT_BINARY_DIR})
set_tests_properties(machine_code PROPERTIES LABELS full SKIP_RETURN_CODE 77)
