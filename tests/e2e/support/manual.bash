# Runs the script "$1", which manual.py has made of a page.
set -eE -o pipefail
trap 'echo "line $LINENO of the page ended with status $?" >&2' ERR

# Whether a process or a descendant wants a core, and has not yet had one for half a second.
is_starting() {
    local stat child
    read -ra stat 2>/dev/null <"/proc/$1/stat" || return
    [[ ${stat[2]} == [RD] ]] && ((stat[13] + stat[14] < 50)) && return
    for child in $(cat /proc/"$1"/task/*/children 2>/dev/null); do
        is_starting "$child" && return
    done
    false
}

# A page sleeps to let a server start, which takes longer on a loaded machine.
sleep() {
    command sleep "$@"
    while [ -n "$!" ] && is_starting "$!"; do
        command sleep 0.05
    done
}

# Without arguments, the shell's own `wait` hides a job's failure.
wait() {
    local job
    for job in ${*:-$(jobs -p)}; do
        builtin wait "$job" || return
    done
}

source "$1"
