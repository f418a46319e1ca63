# Needs Debian's librdmacm-dev. `make check` also needs verbena on PATH.
CFLAGS ?= -O2 -Wall -Wextra
COMMON = $(wildcard common/*)

.PHONY: all check clean
all: nvme-target nvme-initiator

nvme-target: $(wildcard target/*)
nvme-initiator: $(wildcard initiator/*)
nvme-target nvme-initiator: $(COMMON)
	$(CC) -std=c17 -D_GNU_SOURCE $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^) -lrdmacm -libverbs

check: all
	verbena run -- ./link-failure

clean:
	rm -f nvme-target nvme-initiator
