if(NOT ANYGPU_PYTHON)
  return()
endif()

# python_test(NAME DEVICE PYTEST_ARGUMENT...)
function(python_test name device)
  anygpu_add_test(${name} ${Python_EXECUTABLE} -B -m pytest -q -p no:cacheprovider ${ARGN})
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT
               PYTHONPATH=${PROJECT_BINARY_DIR}/python ANYGPU_DEVICE=${device}
               KERAS_HOME=${PROJECT_BINARY_DIR}/test-cache/keras)
endfunction()

python_test(python_on_cpu cpu -m "not opencl")

# OpenCL compiles each case, so every change takes a sample of them, and the full suite more.
python_test(python_on_opencl opencl0:0 -m "opencl or sampled" --cases=1)
python_test(python_sweep_on_opencl opencl0:0 -m "not opencl" --cases=3)
set_tests_properties(python_sweep_on_opencl PROPERTIES LABELS full TIMEOUT 7200)

python_test(python_fuzz cpu test_programs.py --fuzz-seconds=600)
set_tests_properties(python_fuzz PROPERTIES LABELS full TIMEOUT 1200)
