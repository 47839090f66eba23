anygpu_library(opencl anygpu_device anygpu_os anygpu_opencl_headers Threads::Threads)
