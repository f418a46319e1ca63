add_library(vb_reduction STATIC aggregation.c avx2.c portable.c reduce.c)
target_include_directories(vb_reduction PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(vb_reduction PUBLIC vb_model)
