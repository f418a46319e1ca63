add_executable(unit-mad decoder.c)
target_link_libraries(unit-mad PRIVATE vb_mad cmocka)
add_test(NAME mad COMMAND unit-mad)
set_tests_properties(mad PROPERTIES TIMEOUT 120)

# These run on a fabric, and link the system's libibumad as users' programs do.
foreach(program administration fuzz library subnet_agent)
  add_executable(mad-${program} ${program}.c support.c)
  target_link_libraries(mad-${program} PRIVATE vb_mad ibumad cmocka)
endforeach()
