anygpu_library(runtime anygpu_opencl)
