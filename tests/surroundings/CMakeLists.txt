# What the end-to-end tests put around unmodified programs.
add_executable(forbid-process-vm forbid_process_vm.c)

foreach(preload cheap_rand count_allocations hasty_clock)
  add_library(${preload} MODULE ${preload}.c)
  set_target_properties(${preload} PROPERTIES PREFIX "")
endforeach()
