if(NOT ANYGPU_PYTHON OR NOT ANYGPU_PACKAGES_FOLDER)
  return()
endif()

# torch_test(NAME LABEL FOLDERS DEVICE PYTHON_ARGUMENT...)
# Many tests start Python anew, and importing PyTorch takes five times as long without bytecode.
function(torch_test name label folders device)
  anygpu_add_test(${name} ${Python_EXECUTABLE} ${ARGN})
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT ANYGPU_DEVICE=${device} OMP_NUM_THREADS=1
               PYTHONPATH=${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_SOURCE_DIR}:${folders}
               ANYGPU_CACHE_DIR=/dev/null  # PoCL compiles everything twice to fill our cache
               PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX=${PROJECT_BINARY_DIR}/test-cache/bytecode)
  set_tests_properties(${name} PROPERTIES LABELS "${label}" TIMEOUT 3600)
endfunction()

set(pytest -m pytest -q -p no:cacheprovider --show-capture=no)
set(quick ${pytest} tests/torch --ignore=tests/torch/libraries)
set(samples scripts/torch_tests.py operators)
set(newest ${ANYGPU_PACKAGES_FOLDER}/torch)
set(oldest ${newest}-oldest)

torch_test(torch_on_cpu "" ${newest} cpu ${quick})
torch_test(torch_on_opencl "" ${newest} opencl0:0 ${quick} -m opencl)
torch_test(torch_oldest full ${oldest} cpu ${quick})
torch_test(torch_samples full ${newest} cpu ${samples} complex modules optimizers)
torch_test(torch_samples_on_oldest full ${oldest} cpu ${samples} modules optimizers)
torch_test(torch_samples_on_opencl full ${newest} opencl0:0 ${samples} --sample=100)
torch_test(torch_libraries full ${newest}:${newest}-libraries cpu ${pytest} tests/torch/libraries)
