# The cross compilers and the emulated processor are those of x86-64 Linux.
if(NOT CMAKE_SYSTEM STREQUAL CMAKE_HOST_SYSTEM OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR
   NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()

foreach(check windows arm64 nehalem)
  anygpu_add_test(portability_${check} ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${check} ${PROJECT_BINARY_DIR})
  set_tests_properties(portability_${check} PROPERTIES LABELS full TIMEOUT 7200 SKIP_RETURN_CODE 77)
endforeach()

anygpu_add_test(portability_branches ${CMAKE_CURRENT_SOURCE_DIR}/check.sh branches ${PROJECT_BINARY_DIR})
