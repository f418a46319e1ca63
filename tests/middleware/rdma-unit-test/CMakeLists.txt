# Builds the unit tests of google/rdma-unit-test without Bazel, one program for each source file.
# A project of its own: tests/e2e/support/outside.py fetches the sources and configures it.
cmake_minimum_required(VERSION 3.20)
project(rdma_unit_test LANGUAGES CXX)

set(SOURCE "" CACHE PATH "A checkout of google/rdma-unit-test")
if(NOT EXISTS ${SOURCE}/unit/gunit_main.cc)
  message(FATAL_ERROR "SOURCE='${SOURCE}' is not a checkout of google/rdma-unit-test")
endif()

set(CMAKE_CXX_STANDARD 17)
find_package(absl REQUIRED CONFIG)
find_package(GTest REQUIRED CONFIG)
find_path(MAGIC_ENUM magic_enum.hpp PATH_SUFFIXES magic_enum REQUIRED)

file(GLOB support ${SOURCE}/public/*.cc ${SOURCE}/internal/*.cc ${SOURCE}/unit/*_fixture.cc)
add_library(support OBJECT ${support} ${SOURCE}/unit/gunit_main.cc)
target_include_directories(support PUBLIC ${SOURCE} ${MAGIC_ENUM})
# Without NDEBUG, the headers of Abseil call functions that its release build lacks.
target_compile_options(support PUBLIC -w -DNDEBUG)
target_link_libraries(support PUBLIC
  absl::check absl::cleanup absl::failure_signal_handler absl::flags absl::flags_parse
  absl::flat_hash_map absl::flat_hash_set absl::log absl::log_initialize absl::statusor
  GTest::gmock ibverbs)
target_precompile_headers(support PRIVATE
  <gmock/gmock.h> <absl/container/flat_hash_map.h> <absl/flags/flag.h> <absl/log/check.h>
  <absl/log/log.h> <absl/status/statusor.h> <absl/strings/str_format.h>)

file(GLOB tests ${SOURCE}/unit/*_test.cc)
foreach(test ${tests})
  get_filename_component(name ${test} NAME_WE)
  add_executable(${name} ${test})
  target_link_libraries(${name} PRIVATE support)
  target_precompile_headers(${name} REUSE_FROM support)
endforeach()
