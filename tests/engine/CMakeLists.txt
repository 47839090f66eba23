anygpu_test_program(engine anygpu_runtime anygpu_autodiff)
add_subdirectory(discovery)

set(program $<TARGET_FILE:engine_tests>)
set(oclgrind ${CMAKE_CURRENT_SOURCE_DIR}/under_oclgrind.sh)
set(strict ${CMAKE_CURRENT_SOURCE_DIR}/strict_opencl.sh)
set(dumps ${CMAKE_CURRENT_BINARY_DIR}/kernels)

# The suites that run generated kernels, and the slow ones among them.
set(kernel_suites "DeviceCase.*:InPlace.*:Fuzz.*:Tiles.*:*Winograd.*:Col2im.*:GenericKernels.*")
set(slow_suites "TileSweep.*:Large/*:Thorough/*:Scans/*:Attention/*:Stencils/*:GenericSweep.*")

anygpu_add_test(engine ${program} --gtest_filter=-${kernel_suites}:${slow_suites})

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
  set_tests_properties(${name} PROPERTIES LABELS full TIMEOUT 7200)
endfunction()

# expect_fault(NAME PATTERN COMMAND...) proves that a check fails where it should.
function(expect_fault name pattern)
  anygpu_add_test(${name} ${ARGN})
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION ${pattern} SKIP_RETURN_CODE 77)
endfunction()

# Every change runs the kernel suites under Oclgrind, with the kernels for GPUs, and a third of them
# on PoCL, with those for CPUs. Other devices run only the cases that are particular to them.
kernel_test(engine_native_sample native ${kernel_suites})
set_property(TEST engine_native_sample APPEND PROPERTY ENVIRONMENT GTEST_TOTAL_SHARDS=3 GTEST_SHARD_INDEX=0)
full_kernel_test(engine_native native ${kernel_suites})
kernel_test(oclgrind_as_gpu gpu ${kernel_suites} ${oclgrind})
kernel_test(oclgrind_without_local_memory plain
            "DeviceCase.*/reduce_*:DeviceCase.*/split_*:DeviceCase.*/large_transpose:DeviceCase.*/convolution_2d:DeviceCase.*/sort_*:Tiles.*/fp32_whole"
            ${oclgrind})
kernel_test(oclgrind_in_blocks small_gpu "DeviceCase.*_in_blocks" ${oclgrind})

# The cases that differ most when their sizes are arguments. The full suite takes all.
kernel_test(oclgrind_generic gpu "DeviceCase.*/attention_causal*:DeviceCase.*/reduce_*:DeviceCase.*/split_*:DeviceCase.*/convolution_2d:DeviceCase.*/largest_*" ${oclgrind})
full_kernel_test(oclgrind_all_generic gpu ${kernel_suites} ${oclgrind})
full_kernel_test(native_generic native ${kernel_suites})
set_property(TEST oclgrind_generic oclgrind_all_generic native_generic APPEND PROPERTY ENVIRONMENT ANYGPU_TEST_GENERIC=1)

set(simulated_ptx ${oclgrind} --local-mem-size 131072
                  --build-options "-include ${CMAKE_CURRENT_SOURCE_DIR}/simulated_ptx.cl")
kernel_test(simulated_ptx simulated_ptx "Tiles.*/tf32_whole:Tiles.*/bf16_split:TileSweep.Skips*/fp16_whole" ${simulated_ptx})
kernel_test(simulated_attention simulated_ptx "DeviceCase.*/attention_in_bf16" ${simulated_ptx})
kernel_test(simulated_warpgroups simulated_warpgroups "DeviceCase.*/attention_in_bf16:Tiles.*/bf16_whole" ${simulated_ptx})
full_kernel_test(sweep_as_simulated_ptx simulated_ptx "TileSweep.*_whole-*fp32*" ${simulated_ptx})

set(simulated_matrices ${oclgrind} --local-mem-size 131072
                       --build-options "-include ${CMAKE_CURRENT_SOURCE_DIR}/simulated_matrices.cl")
foreach(unit wmma wmma_gfx12 xmx8 xmx16)
  kernel_test(simulated_${unit} simulated_${unit} "Tiles.*/bf16_whole" ${simulated_matrices})
  full_kernel_test(sweep_as_simulated_${unit} simulated_${unit}
                   "TileSweep.*/fp16_whole:DeviceCase.*/attention_in_bf16" ${simulated_matrices})
endforeach()

# The cpu device compiles nothing, so it takes every case and many graphs, in each instruction set.
anygpu_add_test(engine_on_cpu ${CMAKE_CURRENT_SOURCE_DIR}/on_cpu.sh ${program} --gtest_brief=1)

full_kernel_test(engine_as_gpu gpu ${kernel_suites})
full_kernel_test(oclgrind_as_cpu cpu ${kernel_suites} ${oclgrind})
full_kernel_test(oclgrind_as_plain plain ${kernel_suites} ${oclgrind})
full_kernel_test(oclgrind_as_small_gpu small_gpu ${kernel_suites} ${oclgrind})
full_kernel_test(oclgrind_as_intel intel "DeviceCase.*/attention*" ${oclgrind})
full_kernel_test(oclgrind_as_serial serial ${kernel_suites} ${oclgrind})
full_kernel_test(oclgrind_as_plain_serial plain_serial ${kernel_suites} ${oclgrind})
full_kernel_test(oclgrind_on_scans gpu "Scans/DeviceCase.*-*many_steps" ${oclgrind})
full_kernel_test(sweep_as_plain plain ${slow_suites})
full_kernel_test(sweep_as_small_gpu small_gpu ${slow_suites})
full_kernel_test(sweep_native native ${slow_suites})
full_kernel_test(sweep_as_gpu gpu ${slow_suites})
foreach(pose small_gpu cpu)
  # Given enough graphs, Oclgrind's optimiser makes instructions that its simulator lacks.
  full_kernel_test(fuzz_as_${pose} ${pose} "Fuzz.*" ${oclgrind} --build-options -cl-opt-disable)
  set_property(TEST fuzz_as_${pose} APPEND PROPERTY ENVIRONMENT ANYGPU_TEST_SEEDS=300)
endforeach()

foreach(fault "Races;data race" "Overruns;Invalid write")
  list(POP_FRONT fault name message)
  string(TOLOWER ${name} lowercase)
  expect_fault(oclgrind_finds_${lowercase} "${message}.*was not clean" ${oclgrind} ${program}
               --gtest_also_run_disabled_tests --gtest_filter=FaultyKernel.DISABLED_${name})
endforeach()

# The strict compiler reads the kernels that these tests leave behind.
anygpu_add_test(remove_old_kernels ${CMAKE_COMMAND} -E rm -rf ${dumps} ${dumps}-native)
set_tests_properties(remove_old_kernels PROPERTIES FIXTURES_SETUP no_kernels)
set(dumping engine_native_sample oclgrind_as_gpu oclgrind_without_local_memory oclgrind_generic)
set_property(TEST ${dumping} APPEND PROPERTY ENVIRONMENT ANYGPU_DUMP_DIR=${dumps})
set_tests_properties(${dumping} PROPERTIES FIXTURES_REQUIRED no_kernels FIXTURES_SETUP kernels)
anygpu_add_test(strict_opencl ${strict} ${dumps})
set_tests_properties(strict_opencl PROPERTIES FIXTURES_REQUIRED kernels SKIP_RETURN_CODE 77)
set_property(TEST engine_native APPEND PROPERTY ENVIRONMENT ANYGPU_DUMP_DIR=${dumps}-native)
set_tests_properties(engine_native PROPERTIES FIXTURES_REQUIRED no_kernels FIXTURES_SETUP native_kernels)
anygpu_add_test(strict_opencl_native ${strict} ${dumps}-native)
set_tests_properties(strict_opencl_native PROPERTIES FIXTURES_REQUIRED native_kernels LABELS full SKIP_RETURN_CODE 77)
expect_fault(strict_opencl_finds_doubles "double precision.*Not every kernel" ${strict}
             ${CMAKE_CURRENT_SOURCE_DIR}/not_strict)
