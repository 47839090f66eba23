anygpu_library(compiler anygpu_graph)
