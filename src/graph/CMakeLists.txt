anygpu_library(graph anygpu_support)
