if(VERBENA_WERROR)
  add_compile_options(-Werror)
endif()

# The data path crosses many small files; link-time optimization makes that free.
if(NOT VERBENA_SANITIZE)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
endif()

add_subdirectory(base)
add_subdirectory(model)
add_subdirectory(wire)
add_subdirectory(transport)
add_subdirectory(live)
add_subdirectory(compat)
add_subdirectory(daemon)
add_subdirectory(cli)
