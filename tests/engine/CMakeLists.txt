anygpu_test_program(engine anygpu_runtime anygpu_autodiff)

set(program $<TARGET_FILE:engine_tests>)
set(oclgrind ${CMAKE_CURRENT_SOURCE_DIR}/under_oclgrind.sh)
set(strict ${CMAKE_CURRENT_SOURCE_DIR}/strict_opencl.sh)
set(dumps ${CMAKE_CURRENT_BINARY_DIR}/kernels)

# The suites that run generated kernels. The sweep is the slow part of the tests of tiles.
set(kernel_suites "DeviceCase.*:InPlace.*:Fuzz.*:Tiles.*")
set(sweep_suites "TileSweep.*:Fuzz.*")

anygpu_add_test(engine ${program} --gtest_filter=-${kernel_suites}:${sweep_suites})

# kernel_test(NAME POSE SUITES [WRAPPER...]) runs SUITES on the device in a pose of poses.h. Our own
# cache is off, because PoCL compiles everything twice to fill it.
function(kernel_test name pose suites)
  anygpu_add_test(${name} ${ARGN} ${program} --gtest_brief=1 --gtest_filter=${suites})
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT ANYGPU_TEST_POSE=${pose} ANYGPU_CACHE_DIR=/dev/null)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

# The same, for a test that is too slow for every change: `ctest -L full` runs those.
function(full_kernel_test name)
  kernel_test(${name} ${ARGN})
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT ANYGPU_TEST_SEEDS=200)
  set_tests_properties(${name} PROPERTIES LABELS full TIMEOUT 7200)
endfunction()

# expect_fault(NAME PATTERN COMMAND...) proves that a check fails where it should.
function(expect_fault name pattern)
  anygpu_add_test(${name} ${ARGN})
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION ${pattern} SKIP_RETURN_CODE 77)
endfunction()

kernel_test(engine_native native ${kernel_suites})
kernel_test(engine_as_gpu gpu ${kernel_suites})
foreach(pose gpu cpu)
  kernel_test(oclgrind_as_${pose} ${pose} ${kernel_suites} ${oclgrind})
  full_kernel_test(sweep_as_${pose} ${pose} ${sweep_suites} ${oclgrind})
endforeach()
foreach(pose small_gpu serial)
  full_kernel_test(oclgrind_as_${pose} ${pose} ${kernel_suites} ${oclgrind})
endforeach()

foreach(fault "Races;data race" "Overruns;Invalid write")
  list(POP_FRONT fault name message)
  string(TOLOWER ${name} lowercase)
  expect_fault(oclgrind_finds_${lowercase} "${message}.*was not clean" ${oclgrind} ${program}
               --gtest_also_run_disabled_tests --gtest_filter=FaultyKernel.DISABLED_${name})
endforeach()

# The strict compiler reads the kernels that these two tests leave behind.
anygpu_add_test(remove_old_kernels ${CMAKE_COMMAND} -E rm -rf ${dumps})
set_tests_properties(remove_old_kernels PROPERTIES FIXTURES_SETUP no_kernels)
set_property(TEST engine_native engine_as_gpu APPEND PROPERTY ENVIRONMENT ANYGPU_DUMP_DIR=${dumps})
set_tests_properties(engine_native engine_as_gpu PROPERTIES FIXTURES_REQUIRED no_kernels FIXTURES_SETUP kernels)
anygpu_add_test(strict_opencl ${strict} ${dumps})
set_tests_properties(strict_opencl PROPERTIES FIXTURES_REQUIRED kernels SKIP_RETURN_CODE 77)
expect_fault(strict_opencl_finds_doubles "double precision.*Not every kernel" ${strict}
             ${CMAKE_CURRENT_SOURCE_DIR}/not_strict)
