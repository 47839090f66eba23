anygpu_library(opencl anygpu_device anygpu_os Threads::Threads)
