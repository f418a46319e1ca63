# What `make install` puts where. `verbena` finds its libraries in ../lib/verbena, and nothing
# installed names the prefix, so the tree can be moved.
install(TARGETS verbena DESTINATION bin)
install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} DESTINATION lib)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/verbena DESTINATION include)
install(PROGRAMS ${PROJECT_SOURCE_DIR}/scripts/demo DESTINATION share/verbena)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/LICENSE
        DESTINATION share/doc/verbena)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples
        DESTINATION share/doc/verbena USE_SOURCE_PERMISSIONS
        PATTERN .gitignore EXCLUDE PATTERN __pycache__ EXCLUDE)

foreach(name verbena-cc verbena-sharp)
  configure_file(${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION lib/pkgconfig)
endforeach()

# Programs link this one. With lib/verbena on their path they would get our libibverbs too.
install(TARGETS verbena-sharp DESTINATION lib)

# These come from the program's own help, which a cross build cannot run.
if(NOT CMAKE_CROSSCOMPILING)
  install(CODE "
    execute_process(
      COMMAND python3 -B \"${CMAKE_CURRENT_SOURCE_DIR}/describe.py\" \"$<TARGET_FILE:verbena>\"
              \"\$ENV{DESTDIR}\" \"\${CMAKE_INSTALL_PREFIX}/share\"
      OUTPUT_VARIABLE written OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    string(REPLACE \"\\n\" \";\" written \"\${written}\")
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES \${written})")
endif()
