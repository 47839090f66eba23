# The program, and the C++ library for find_package(anygpu).
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(anygpu_shared SHARED $<TARGET_OBJECTS:anygpu_arrays>)
add_library(anygpu::anygpu ALIAS anygpu_shared)
target_link_libraries(anygpu_shared PRIVATE anygpu_arrays)
target_compile_features(anygpu_shared PUBLIC cxx_std_20)
target_include_directories(anygpu_shared PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(anygpu_shared PROPERTIES OUTPUT_NAME anygpu EXPORT_NAME anygpu LINKER_LANGUAGE CXX
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/anygpu)
install(TARGETS anygpu)
install(TARGETS anygpu_shared EXPORT anygpu)
install(DIRECTORY include/anygpu TYPE INCLUDE)
install(EXPORT anygpu NAMESPACE anygpu:: FILE anygpuConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(anygpuConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/anygpuConfigVersion.cmake DESTINATION ${package_folder})
