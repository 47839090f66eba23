anygpu_library(team anygpu_device)
