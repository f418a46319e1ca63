# Small programs for the sanitizer and for injected faults, written against the system's libibverbs.
add_library(debugging_rig STATIC rig.c)
target_link_libraries(debugging_rig PUBLIC ibverbs)

add_executable(observe observe.c)
target_link_libraries(observe PRIVATE debugging_rig)

# Unoptimized, a program calls the verbs' inline functions as functions.
add_executable(misuse misuse.c)
add_executable(misuse-asan misuse.c)
target_compile_options(misuse PRIVATE -O2 -g -fno-optimize-sibling-calls)
target_compile_options(misuse-asan PRIVATE -O0 -g -fsanitize=address)
target_link_options(misuse-asan PRIVATE -fsanitize=address)
target_link_libraries(misuse PRIVATE debugging_rig)
target_link_libraries(misuse-asan PRIVATE debugging_rig)

add_executable(injection-rules injection_rules.c)
target_link_libraries(injection-rules PRIVATE vb_debug cmocka)
add_test(NAME injection_rules COMMAND injection-rules)
