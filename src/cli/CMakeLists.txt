find_package(CLI11 REQUIRED)

anygpu_library(cli anygpu_caffe anygpu_data anygpu_doctor anygpu_mpi anygpu_runtime anygpu_summary)
target_link_libraries(anygpu_cli PRIVATE CLI11::CLI11)
target_compile_definitions(anygpu_cli PRIVATE ANYGPU_VERSION="${PROJECT_VERSION}")

add_executable(anygpu main.cpp)
target_link_libraries(anygpu PRIVATE anygpu_cli)
anygpu_set_warnings(anygpu)
