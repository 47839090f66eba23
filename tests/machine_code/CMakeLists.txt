if(NOT TARGET fake_opencl OR NOT TARGET anygpu_caffe)
  return()
endif()

add_executable(dump_kernels dump_kernels.cpp)
target_link_libraries(dump_kernels PRIVATE anygpu_caffe)
anygpu_set_warnings(dump_kernels)

add_executable(build_kernels build_kernels.cpp)
target_link_libraries(build_kernels PRIVATE anygpu_runtime)
anygpu_set_warnings(build_kernels)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
anygpu_add_test(machine_code ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/check.py ${PROJECT_BINARY_DIR})
anygpu_add_test(machine_code_mesa ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/check_mesa.py ${PROJECT_BINARY_DIR})
set_tests_properties(machine_code machine_code_mesa PROPERTIES LABELS full SKIP_RETURN_CODE 77)
