add_subdirectory(cpu)
add_subdirectory(opencl)
anygpu_library(backends anygpu_cpu anygpu_opencl)
