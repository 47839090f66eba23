anygpu_library(support fmt::fmt)
