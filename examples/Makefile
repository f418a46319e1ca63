# `make check` builds both examples and runs each on a fabric of its own. It needs verbena on PATH,
# and Debian's librdmacm-dev, libopenmpi-dev and openmpi-bin.
.PHONY: check check-verbs check-mpi
check: check-verbs check-mpi

remote_write: LDLIBS = -lrdmacm -libverbs
ring: CC = mpicc

check-verbs: remote_write
	verbena run --hosts 'node[1-2]' -- sh -c \
	    'if [ $$VERBENA_RANK = 0 ]; then ./remote_write; else ./remote_write node1; fi'

# UCX_TLS leaves UCX no way between ranks but the fabric.
check-mpi: ring
	verbena run --fabric star:4 -- mpirun --mca plm_rsh_agent 'verbena ssh' --bind-to none \
	    --host node1:2,node2:2,node3:2,node4:2 --mca pml ucx --mca osc ucx -x UCX_TLS=rc,self ./ring
