add_library(vb_congestion STATIC algorithms.c dcqcn.c hpcc.c infiniband.c nscc.c swift.c)
target_include_directories(vb_congestion PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(vb_congestion PUBLIC vb_base)
