# Each release of PyTorch has a folder that only these tests see.
set(ANYGPU_TORCH_FOLDER "" CACHE PATH "Where the newest PyTorch is")
set(ANYGPU_OLDEST_TORCH_FOLDER "" CACHE PATH "Where the oldest supported PyTorch is")
set(ANYGPU_TORCH_LIBRARIES_FOLDER "" CACHE PATH "Where transformers and other users of PyTorch are")
if(NOT ANYGPU_PYTHON OR NOT ANYGPU_TORCH_FOLDER)
  return()
endif()

# torch_test(NAME LABEL FOLDERS DEVICE PYTHON_ARGUMENT...)
function(torch_test name label folders device)
  anygpu_add_test(${name} ${Python_EXECUTABLE} ${ARGN})
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT ANYGPU_DEVICE=${device}
               PYTHONPATH=${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_SOURCE_DIR}:${folders}
               PYTHONPYCACHEPREFIX=${PROJECT_BINARY_DIR}/test-cache/bytecode)
  set_tests_properties(${name} PROPERTIES LABELS "${label}" TIMEOUT 3600)
endfunction()

set(pytest -m pytest -q -p no:cacheprovider)
set(quick ${pytest} tests/torch --ignore=tests/torch/libraries)
set(samples scripts/torch_tests.py operators)
set(newest ${ANYGPU_TORCH_FOLDER})

torch_test(torch_on_cpu "" ${newest} cpu ${quick})
torch_test(torch_on_opencl "" ${newest} opencl0:0 ${quick} -m opencl)
torch_test(torch_samples full ${newest} cpu ${samples} modules optimizers)
torch_test(torch_samples_on_opencl full ${newest} opencl0:0 ${samples} --sample=100)
if(ANYGPU_OLDEST_TORCH_FOLDER)
  torch_test(torch_oldest full ${ANYGPU_OLDEST_TORCH_FOLDER} cpu ${quick})
  torch_test(torch_oldest_samples full ${ANYGPU_OLDEST_TORCH_FOLDER} cpu ${samples} modules optimizers)
endif()
if(ANYGPU_TORCH_LIBRARIES_FOLDER)
  torch_test(torch_libraries full ${newest}:${ANYGPU_TORCH_LIBRARIES_FOLDER} cpu ${pytest} tests/torch/libraries)
endif()
