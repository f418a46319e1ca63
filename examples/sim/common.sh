# Read by each example. An example's own arguments, such as --json, go to each of its runs.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
verbena=${VERBENA:-$here/../../build/bin/verbena}
[ -x "$verbena" ] || verbena=${VERBENA:-verbena} # An installed copy has no build beside it.
options=$*

# run TITLE ARGUMENT...
run() {
    printf '\n=== %s\n' "$1" >&2
    shift
    # shellcheck disable=SC2086
    "$verbena" sim "$@" $options
}
