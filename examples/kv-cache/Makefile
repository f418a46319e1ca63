# Needs Debian's libucx-dev, or UCX=PREFIX for another build. `make check` also needs verbena on PATH.
CFLAGS ?= -O2 -Wall -Wextra
UCX_FLAGS = -isystem $(UCX)/include -L$(UCX)/lib -Wl,-rpath,$(UCX)/lib

.PHONY: check clean
kv-cache: $(wildcard *.[ch])
	$(CC) -std=c17 -D_GNU_SOURCE $(CFLAGS) $(if $(UCX),$(UCX_FLAGS)) -o $@ $(filter %.c,$^) \
	    -lucp -lucs -ldl

# UCX_TLS leaves UCX no way between the hosts but the fabric.
MEMORY = host
TRANSPORTS_host = rc
TRANSPORTS_cuda = rc,cuda_copy
check: kv-cache
	UCX_TLS=$(TRANSPORTS_$(MEMORY)) verbena run --hosts 'node[1-2]' -- sh -c \
	    'if [ $$VERBENA_RANK = 0 ]; then set prefill; else set decode node1; fi; \
	    exec ./kv-cache --memory $(MEMORY) $(OPTIONS) "$$@"'

clean:
	rm -f kv-cache
