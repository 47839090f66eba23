# Each makes a build of its own, and so must not be part of one.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize" OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  return()
endif()

foreach(check memory threads)
  anygpu_add_test(sanitize_${check} ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${check})
  set_tests_properties(sanitize_${check} PROPERTIES LABELS full TIMEOUT 7200 RUN_SERIAL ON)
endforeach()
