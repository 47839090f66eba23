if(NOT CMAKE_SYSTEM STREQUAL CMAKE_HOST_SYSTEM OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR
   NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()

foreach(check linux linux_arm64 windows macos workflow)
  anygpu_add_test(release_${check} ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${check})
  set_tests_properties(release_${check} PROPERTIES LABELS full TIMEOUT 10800 SKIP_RETURN_CODE 77
                       RESOURCE_LOCK release_build)
endforeach()
