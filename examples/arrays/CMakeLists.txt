cmake_minimum_required(VERSION 3.21)
project(spirals LANGUAGES CXX)

find_package(anygpu REQUIRED)
add_executable(spirals spirals.cpp)
target_link_libraries(spirals PRIVATE anygpu::anygpu)
