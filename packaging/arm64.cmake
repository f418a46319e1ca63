# Debian's cross compiler, with the libraries that fetch-arm64 has put in the build's `root`.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_DISABLE_FIND_PACKAGE_MPI ON)

set(root ${CMAKE_BINARY_DIR}/root/usr)
set(CMAKE_C_FLAGS_INIT "-isystem ${root}/include -isystem ${root}/include/aarch64-linux-gnu")
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT -L${root}/lib/aarch64-linux-gnu)
endforeach()
