add_executable(verbena
  child.c down.c environment.c main.c options.c run.c running.c status.c up.c)
target_link_libraries(verbena PRIVATE vb_daemon jansson)
