file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
add_library(fake_opencl MODULE ${sources})
target_link_libraries(fake_opencl PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(fake_opencl PRIVATE -O1)
# Its dispatch table must hold its own functions, not the loader's of the same names.
target_link_options(fake_opencl PRIVATE -Wl,-Bsymbolic)
anygpu_set_warnings(fake_opencl)

add_library(fake_pixel MODULE pixel/loader.cpp)
target_compile_definitions(fake_pixel PRIVATE FAKE_DRIVER="$<TARGET_FILE:fake_opencl>")
target_link_libraries(fake_pixel PRIVATE ${CMAKE_DL_LIBS})
anygpu_set_warnings(fake_pixel)

file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/tests/drivers/vendors/fake.icd
     CONTENT "$<TARGET_FILE:fake_opencl>\n")
