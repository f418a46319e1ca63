# The NVMe over Fabrics example, and a host that sends it whatever a test spells out.
set(example ${PROJECT_SOURCE_DIR}/examples/nvme-of)
file(GLOB common CONFIGURE_DEPENDS ${example}/common/*.c)
add_library(nvme_common OBJECT ${common})
target_link_libraries(nvme_common PUBLIC rdmacm ibverbs)

foreach(program target initiator)
  file(GLOB sources CONFIGURE_DEPENDS ${example}/${program}/*.c)
  add_executable(nvme-${program} ${sources})
  target_link_libraries(nvme-${program} PRIVATE nvme_common)
endforeach()

add_executable(raw-host raw_host.c)
target_link_libraries(raw-host PRIVATE rdmacm ibverbs)
