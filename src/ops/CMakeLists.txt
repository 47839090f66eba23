anygpu_library(ops anygpu_graph)
