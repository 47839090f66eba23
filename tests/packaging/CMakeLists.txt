# Built here too, so that the compiler's warnings and the linter see it.
add_library(spirals_example OBJECT ${PROJECT_SOURCE_DIR}/examples/arrays/spirals.cpp)
target_link_libraries(spirals_example PRIVATE anygpu::anygpu)
anygpu_set_warnings(spirals_example)

anygpu_test(packaging anygpu::anygpu)

anygpu_add_test(installed_library ${CMAKE_CURRENT_SOURCE_DIR}/library.sh ${PROJECT_BINARY_DIR})
set_tests_properties(installed_library PROPERTIES PASS_REGULAR_EXPRESSION "step 600: accuracy (1|0\\.9[5-9])")

if(ANYGPU_PYTHON AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  anygpu_add_test(installed_wheel ${CMAKE_CURRENT_SOURCE_DIR}/wheel.sh -C cmake.define.ANYGPU_WERROR=${ANYGPU_WERROR})
  set_tests_properties(installed_wheel PROPERTIES LABELS full)
endif()
