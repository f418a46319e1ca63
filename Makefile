# A thin front for CMake. BUILD chooses the build folder.
BUILD ?= build
PREFIX ?= /usr/local
FUZZ_SECONDS ?= 60
JOBS ?= $(shell nproc)
PYTEST = VERBENA_BUILD=$(abspath $(BUILD)) /usr/bin/python3 -B -m pytest

.PHONY: all everything sanitized demo test test-unlinted test-outside test-gpu lint format
.PHONY: races test-races soak fuzz bench validation install uninstall deb dist arm64 clean
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

# $(call build,FOLDER,CMAKE OPTIONS[,TARGET])
define build
	@cmake -S . -B $(1) -G Ninja --log-level=WARNING $(2) >/dev/null
	@cmake --build $(1) -j $(JOBS) $(if $(3),--target $(3))
endef

all:
	@scripts/need-packages build
	$(call build,$(BUILD))

everything:
	@scripts/need-packages build clients test
	$(call build,$(BUILD),-DVERBENA_TESTS=ON -DVERBENA_WERROR=ON)

sanitized:
	@scripts/need-packages build clients test
	$(call build,$(BUILD)/sanitized,-DVERBENA_TESTS=ON -DVERBENA_SANITIZE=ON)

races:
	@scripts/need-packages build clients test
	$(call build,$(BUILD)/races,-DVERBENA_TESTS=ON -DVERBENA_RACES=ON,threaded)

demo:
	@scripts/need-packages build demo
	$(call build,$(BUILD))
	@scripts/demo $(BUILD)/bin/verbena

test: everything
	@scripts/need-packages lint
	@scripts/meanwhile 'scripts/lint $(BUILD)' $(MAKE) test-unlinted

# Tests wait a good deal, so there are more workers than cores.
test-unlinted: everything sanitized races
	ctest --test-dir $(BUILD) --output-on-failure -j $(JOBS)
	ctest --test-dir $(BUILD)/sanitized --output-on-failure -j $(JOBS)
	$(PYTEST) -n $$(($(JOBS) + 2)) --maxprocesses 6 -m 'not outside and not gpu'

test-outside: everything races
	@scripts/need-packages browser shells
	$(PYTEST) -m outside

test-gpu: everything
	$(PYTEST) -m gpu

test-races: everything races
	$(PYTEST) tests/e2e/faults/test_races.py

soak: everything
	$(PYTEST) -s tests/e2e/faults/test_chaos.py::test_soak

fuzz:
	@scripts/need-packages build clients test fuzz
	$(call build,$(BUILD)/fuzz,-DCMAKE_C_COMPILER=clang -DVERBENA_TESTS=ON -DVERBENA_SANITIZE=ON \
		-DVERBENA_FUZZ=ON,fuzz-guided)
	@scripts/fuzz $(BUILD)/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

lint: everything
	@scripts/need-packages lint
	scripts/lint $(BUILD)

format:
	git ls-files -z '*.c' '*.h' '*.cc' | xargs -0 clang-format -i
	scripts/ruff $(BUILD) format --no-cache .

bench: everything
	@/usr/bin/python3 -B bench/run.py $(BUILD)

validation: all
	/usr/bin/python3 -B bench/validate.py $(BUILD) docs/validation.md

install: all
	@scripts/need-packages install
	@umask 022 && DESTDIR='$(DESTDIR)' cmake --install $(BUILD) --prefix '$(PREFIX)' >/dev/null
	@mv -f $(BUILD)/install_manifest.txt $(BUILD)/installed.txt
	@echo 'Installed. To try it: $(PREFIX)/share/verbena/demo $(PREFIX)/bin/verbena'

uninstall:
	sed 's|^|$(DESTDIR)|' $(BUILD)/installed.txt | xargs -d '\n' rm -f

deb: all
	@scripts/need-packages install deb
	@packaging/make-deb $(BUILD) $(BUILD)

dist:
	@packaging/make-dist $(BUILD)

arm64:
	@scripts/need-packages build arm64
	@packaging/fetch-arm64 $(BUILD)/arm64/root
	$(call build,$(BUILD)/arm64,-DCMAKE_TOOLCHAIN_FILE=packaging/arm64.cmake -DVERBENA_WERROR=ON)

clean:
	rm -rf $(BUILD)
