add_executable(verbena
  child.c down.c environment.c labels.c main.c options.c plan.c ranks.c run.c running.c ssh.c status.c
  up.c export.c output.c)
target_link_libraries(verbena PRIVATE vb_daemon vb_fabrics jansson)
