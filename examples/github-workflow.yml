# Runs a project's RDMA tests on a runner that has no adapter. Copy it to .github/workflows/, and
# set the repository variable VERBENA_URL to where Verbena can be cloned.
name: RDMA tests
on: [push, pull_request]

jobs:
  test:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 15
    env:
      VERBENA_URL: ${{ vars.VERBENA_URL }}
      # A container's user is root, and mpirun wants to be told twice.
      OMPI_ALLOW_RUN_AS_ROOT: 1
      OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: 1
    steps:
      - name: Install packages
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates git make \
              librdmacm-dev libopenmpi-dev openmpi-bin
      - uses: actions/checkout@v4
      - name: Build Verbena
        run: |
          git clone --depth 1 "$VERBENA_URL" "$RUNNER_TEMP/verbena"
          make -C "$RUNNER_TEMP/verbena"
          echo "$RUNNER_TEMP/verbena/build/bin" >> "$GITHUB_PATH"
      # Put your own tests here. The Makefile beside this file shows how to start them.
      - name: Test
        run: |
          make check
