find_package(ZLIB REQUIRED)

add_library(anygpu_parsers OBJECT parsers.cpp ../data/samples.cpp)
target_link_libraries(anygpu_parsers PUBLIC anygpu_cli anygpu_test_support GTest::gtest ZLIB::ZLIB)
anygpu_set_warnings(anygpu_parsers)

add_executable(parsers_tests damage_test.cpp)
target_link_libraries(parsers_tests PRIVATE anygpu_parsers GTest::gtest_main)
anygpu_set_warnings(parsers_tests)
anygpu_add_test(parsers parsers_tests)

# Without libFuzzer its source is still compiled, so that it stays sound.
add_library(anygpu_fuzzer OBJECT fuzzer.cpp)
target_link_libraries(anygpu_fuzzer PRIVATE anygpu_parsers)
anygpu_set_warnings(anygpu_fuzzer)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  foreach(folder support graph data caffe cli)
    target_compile_options(anygpu_${folder} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE anygpu_fuzzer anygpu_parsers)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
