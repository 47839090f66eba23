find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

anygpu_library(cli anygpu_caffe anygpu_data anygpu_doctor anygpu_mpi anygpu_runtime anygpu_summary)
target_link_libraries(anygpu_cli PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(anygpu_cli PRIVATE ANYGPU_VERSION="${PROJECT_VERSION}")

add_executable(anygpu main.cpp)
target_link_libraries(anygpu PRIVATE anygpu_cli)
anygpu_set_warnings(anygpu)
