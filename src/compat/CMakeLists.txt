# Each folder is one library that `verbena run` preloads.
file(GLOB libraries CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(library ${libraries})
  get_filename_component(folder ${library} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
