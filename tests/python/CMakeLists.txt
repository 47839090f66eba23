if(NOT ANYGPU_PYTHON)
  return()
endif()

# python_test(NAME DEVICE PYTEST_ARGUMENT...)
function(python_test name device)
  anygpu_add_test(${name} ${Python_EXECUTABLE} -B -m pytest -q -p no:cacheprovider ${ARGN})
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT
               PYTHONPATH=${PROJECT_BINARY_DIR}/python ANYGPU_DEVICE=${device}
               ANYGPU_CACHE_DIR=/dev/null  # PoCL compiles everything twice to fill our cache
               KERAS_HOME=${PROJECT_BINARY_DIR}/test-cache/keras)
endfunction()

python_test(python_on_cpu cpu -m "not opencl")

# OpenCL compiles each case, so every change takes a sample of them, and the full suite more.
python_test(python_on_opencl opencl0:0 -m "opencl or sampled" --cases=1)
python_test(python_sweep_on_opencl opencl0:0 -m "not opencl" --cases=3)
set_tests_properties(python_sweep_on_opencl PROPERTIES LABELS full TIMEOUT 7200)

python_test(python_keras2 cpu tests/python/keras2)
set_property(TEST python_keras2 APPEND PROPERTY ENVIRONMENT
             ANYGPU_TEST_PACKAGES=${ANYGPU_PACKAGES_FOLDER}
             PYTHONPATH=${PROJECT_BINARY_DIR}/python:${ANYGPU_PACKAGES_FOLDER}/keras2)

python_test(python_beside_jax cpu tests/python/keras_backend/test_beside_jax.py)
set_property(TEST python_beside_jax APPEND PROPERTY ENVIRONMENT ANYGPU_TEST_NEEDS_JAX=1)
set_property(TEST python_beside_jax APPEND PROPERTY ENVIRONMENT
             PYTHONPATH=${PROJECT_BINARY_DIR}/python:${ANYGPU_PACKAGES_FOLDER}/jax)
set_tests_properties(python_beside_jax PROPERTIES LABELS full)

python_test(python_fuzz cpu tests/python/test_programs.py --fuzz-seconds=600)
set_tests_properties(python_fuzz PROPERTIES LABELS full TIMEOUT 1200)
