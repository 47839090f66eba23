if(NOT ANYGPU_HAS_VULKAN OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR CMAKE_CROSSCOMPILING)
  return()
endif()

add_subdirectory(fake)
anygpu_test_program(vulkan anygpu_runtime)
target_compile_options(vulkan_tests PRIVATE -Wno-missing-field-initializers)

set(lavapipe ${CMAKE_CURRENT_SOURCE_DIR}/on_lavapipe.sh)
set(engine $<TARGET_FILE:engine_tests> --gtest_brief=1)
set(faked ${lavapipe} --unchecked env LD_PRELOAD=$<TARGET_FILE:fake_vulkan>)

# vulkan_test(NAME POSE COMMAND...) and full_vulkan_test take a pose of tests/engine/poses.h.
function(vulkan_test name pose)
  anygpu_add_test(${name} ${ARGN})
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT ANYGPU_TEST_POSE=${pose}
               ANYGPU_PROGRAM=$<TARGET_FILE:anygpu> ANYGPU_FAKE_DRIVER=$<TARGET_FILE:fake_opencl>
               ANYGPU_FAKE_VULKAN=$<TARGET_FILE:fake_vulkan> PYTHONPATH=tests/cli:tests/doctor)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

function(full_vulkan_test name)
  vulkan_test(${name} ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS full TIMEOUT 7200)
endfunction()

vulkan_test(vulkan native ${lavapipe} $<TARGET_FILE:vulkan_tests> --gtest_filter=-MatrixTrial*)
vulkan_test(vulkan_validation_finds_races native ${lavapipe} $<TARGET_FILE:vulkan_tests>
            --gtest_also_run_disabled_tests --gtest_filter=*.DISABLED_Races/0)
set_tests_properties(vulkan_validation_finds_races PROPERTIES
                     PASS_REGULAR_EXPRESSION "SYNC-HAZARD.*was not clean")

# lavapipe takes seconds to compile a GPU's convolution, so every change runs a sample.
set(case DeviceCase.AgreesWithTheReference)
string(JOIN ":" sample Elementary* Runtime.* Training.* Precisions.* ${case}/*_arithmetic
       ${case}/*_comparisons ${case}/casts_* ${case}/*_rounding ${case}/nan_* ${case}/extreme_*
       ${case}/reduce_* ${case}/matmul ${case}/convolution_2d ${case}/sort_by_digits ${case}/float64
       ${case}/many_arguments ${case}/attention_of_one_query)
vulkan_test(vulkan_sample gpu ${lavapipe} ${engine} --gtest_filter=${sample})
vulkan_test(vulkan_in_whole_words words ${lavapipe} ${engine}
            --gtest_filter=${case}/*_bytes:${case}/uint8_*:${case}/float16_arithmetic:${case}/float16_views)

# lavapipe runs one launch after another, and the layers cannot follow addresses. So the fake loader
# reverses all launches that no barrier keeps apart.
set(ordered --gtest_filter=InPlace.*:Training.*:Scan.*:${case}/scan*)
vulkan_test(vulkan_barriers small_gpu ${faked} FAKE_VULKAN=gpu,reverse,groups=3 ${engine} ${ordered})
vulkan_test(vulkan_misses_barriers small_gpu ${faked} FAKE_VULKAN=gpu,reverse,no_barriers ${engine}
            --gtest_filter=Training.*)
set_tests_properties(vulkan_misses_barriers PROPERTIES PASS_REGULAR_EXPRESSION "FAILED  . Training")

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
set(unittest ${Python3_EXECUTABLE} -B -m unittest discover -v)
vulkan_test(vulkan_machines native ${lavapipe} --unchecked ${unittest} -s tests/vulkan -k Quick)
full_vulkan_test(vulkan_choice native ${lavapipe} --unchecked ${unittest} -s tests/vulkan -k Timed)
full_vulkan_test(vulkan_caffe native ${lavapipe} ${unittest} -s tests/cli -p test_reference.py -k training)

set(all_but_sweeps --gtest_filter=-TileSweep.*:Large/*:Thorough/*:Attention/*:Stencils/*:GenericSweep.*)
# Debian's lavapipe cuts LargeWinograd's loop short. Outside tests, that device never uses Winograd.
set(on_old_lavapipe ${all_but_sweeps}:LargeWinograd.*)
full_vulkan_test(vulkan_native native ${lavapipe} ${engine} ${on_old_lavapipe})
full_vulkan_test(vulkan_as_gpu gpu ${lavapipe} --newest ${engine} ${all_but_sweeps})
full_vulkan_test(vulkan_as_small_gpu words ${lavapipe} ${engine} ${on_old_lavapipe})
full_vulkan_test(vulkan_matrices matrices ${lavapipe} --newest ${engine}
                 --gtest_filter=Tile*/fp16_whole:Tiles.*/fp16_split:*DeviceCase.*fp16*)
full_vulkan_test(vulkan_matrix_trials native ${lavapipe} --newest $<TARGET_FILE:vulkan_tests>
                 --gtest_filter=MatrixTrial.Passes*)
# It asks for a subgroup size that the driver lacks, which the layers would report.
full_vulkan_test(vulkan_wrong_matrix_unit native ${lavapipe} --newest env -u VK_INSTANCE_LAYERS
                 $<TARGET_FILE:vulkan_tests> --gtest_filter=MatrixTrial.Finds*)
