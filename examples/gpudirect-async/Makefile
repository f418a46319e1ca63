# `make check-cpu` needs verbena on PATH, and Debian's librdmacm-dev. `make check-gpu` also needs
# nvcc and a GPU.
CFLAGS = -O2
NVCCFLAGS = -O2 -arch=native
LDLIBS = -lrdmacm -libverbs -lmlx5

.PHONY: check-cpu check-gpu
check-cpu check-gpu: check-%: async-%
	verbena run --direct-verbs --hosts 'node[1-2]' -- sh -c \
	    'if [ $$VERBENA_RANK = 0 ]; then ./$<; else ./$< node1; fi'

async-cpu: main.o connection.o cpu.o
	$(CC) -pthread -o $@ $^ $(LDLIBS)

async-gpu: main.o connection.o gpu.cu job.h rings.h
	nvcc $(NVCCFLAGS) -o $@ main.o connection.o gpu.cu $(LDLIBS)

main.o cpu.o: job.h rings.h
