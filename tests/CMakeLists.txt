# Tests never touch the user's caches, and stay warm from one run to the next. Their kernels do not
# depend on what was measured.
set(ANYGPU_POCL_CACHE ${PROJECT_BINARY_DIR}/test-cache/pocl CACHE PATH "Where PoCL keeps the tests' kernels")
set(ANYGPU_PACKAGES_FOLDER "" CACHE PATH "Where scripts/test has put JAX and PyTorch, each in a folder")
set(ANYGPU_TEST_ENVIRONMENT
    ANYGPU_TUNING=off
    ANYGPU_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache/anygpu
    POCL_CACHE_DIR=${ANYGPU_POCL_CACHE})

# anygpu_add_test(NAME COMMAND...) is one ctest entry that runs from the root of the checkout.
function(anygpu_add_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${ANYGPU_TEST_ENVIRONMENT}" TIMEOUT 1800)
endfunction()

# anygpu_test_program(NAME LIBRARY...) makes NAME_tests from this folder's sources.
function(anygpu_test_program name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE ${ARGN} anygpu_test_support GTest::gtest_main)
  # GoogleTest's macros take long to optimise, and gain nothing from it.
  target_compile_options(${name}_tests PRIVATE -O1)
  anygpu_set_warnings(${name}_tests)
  anygpu_unite(${name}_tests ${sources})
endfunction()

# anygpu_test(NAME LIBRARY...) also makes the program one ctest entry, so that its cases share a
# device and its built kernels.
function(anygpu_test name)
  anygpu_test_program(${name} ${ARGN})
  anygpu_add_test(${name} ${name}_tests)
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
if(ANYGPU_ENGINE_ONLY)
  list(FILTER folders INCLUDE REGEX "/(engine|os|support)/CMakeLists.txt$")
endif()
foreach(folder IN LISTS folders)
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
