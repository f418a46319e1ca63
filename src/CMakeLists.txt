if(VERBENA_WERROR)
  add_compile_options(-Werror)
endif()

# The data path crosses many small files; link-time optimization makes that free.
if(VERBENA_LTO AND NOT VERBENA_SANITIZE)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
endif()

file(GLOB layers CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(layer ${layers})
  get_filename_component(folder ${layer} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
