add_executable(container-profile profile.c)
