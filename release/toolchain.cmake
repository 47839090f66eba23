# The end of the toolchain file that release/build.sh writes for each target. That file names the
# system, and `target_folder`, whose bin has the compilers.
set(CMAKE_C_COMPILER ${target_folder}/bin/cc)
set(CMAKE_CXX_COMPILER ${target_folder}/bin/c++)
set(CMAKE_ASM_COMPILER ${target_folder}/bin/cc)
set(CMAKE_AR ${target_folder}/bin/ar CACHE FILEPATH "")
set(CMAKE_RANLIB ${target_folder}/bin/ranlib CACHE FILEPATH "")
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)
set(CMAKE_INSTALL_NAME_TOOL /bin/false)  # nothing that is installed has a run path to change
set(CMAKE_SKIP_RPATH ON)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)

set(CMAKE_FIND_ROOT_PATH ${target_folder}/prefix)
set(CMAKE_SYSTEM_PREFIX_PATH /)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(CMAKE_DISABLE_FIND_PACKAGE_PkgConfig ON)
