if(VERBENA_WERROR)
  add_compile_options(-Werror)
endif()

# The data paths cross many small files, and link-time optimization makes that free. Elsewhere it
# would only slow each link down.
set(hot_layers base compat congestion live routing sim switching transport wire)

file(GLOB layers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
foreach(layer ${layers})
  get_filename_component(folder ${layer} DIRECTORY)
  if(VERBENA_LTO AND NOT VERBENA_SANITIZE AND folder IN_LIST hot_layers)
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
  else()
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
  endif()
  add_subdirectory(${folder})
endforeach()
