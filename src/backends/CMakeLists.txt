add_subdirectory(cpu)
add_subdirectory(opencl)
add_subdirectory(vulkan)
anygpu_library(backends anygpu_cpu anygpu_opencl anygpu_vulkan)
