cmake_minimum_required(VERSION 3.20)
project(verbena VERSION 0.1.0 LANGUAGES C)

option(VERBENA_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(VERBENA_FUZZ "With VERBENA_SANITIZE and clang: instrument for libFuzzer" OFF)
option(VERBENA_RACES "Build with ThreadSanitizer" OFF)
option(VERBENA_WERROR "Treat compiler warnings in src/ as errors" OFF)
option(VERBENA_TESTS "Build the tests and benchmarks" OFF)
option(VERBENA_LTO "Optimize across files at link time" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

# Line numbers are enough for backtraces and profiles, and the rest is slow to make. A build of the
# type Debug has it all.
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g1 -DNDEBUG")
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
# A folder of its own: these libraries carry the system's sonames and must never shadow them.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/verbena)
# They are installed as they are built.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_compile_definitions(_GNU_SOURCE VB_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_compile_options(-mprfchw) # Prefetching for a write; older processors ignore it.
endif()
include_directories(src)

if(VERBENA_SANITIZE)
  # Instrumented code is slow to optimize.
  set(CMAKE_C_FLAGS_RELWITHDEBINFO "-Og -g1")
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(VERBENA_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
if(VERBENA_RACES)
  set(VERBENA_LTO OFF)
  set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O1 -g1")
  # It warns that it cannot see fences. Those here order what other processes do.
  add_compile_options(-fsanitize=thread $<$<C_COMPILER_ID:GNU>:-Wno-tsan>)
  add_link_options(-fsanitize=thread)
endif()

add_subdirectory(src)
add_subdirectory(packaging)

if(VERBENA_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(NOT VERBENA_SANITIZE)
    add_subdirectory(bench)
  endif()
endif()
