find_package(Eigen3 REQUIRED NO_MODULE CMAKE_FIND_ROOT_PATH_BOTH HINTS /usr/share/eigen3/cmake)

anygpu_library(linalg anygpu_autodiff)
target_link_libraries(anygpu_linalg PRIVATE Eigen3::Eigen)
# GCC's false alarms from within Eigen's kernels.
set_source_files_properties(dense.cpp PROPERTIES
                            COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
