anygpu_library(test_support anygpu_runtime)
# Tests include "support/test_device.h" or "tests/support/test_device.h".
target_include_directories(anygpu_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR})
