#!/bin/sh
# Starts, monitors and stops one cluster's processes on one machine. It is kept in the cluster's
# working folder, whose name contains the cluster's id. It needs no connection to kafkabench, so a
# cluster can shut itself down at its expiry.
cd "${0%/*}" || exit 1
home=$PWD
id=${home##*/}

# Linux shows an empty command line during exec, which every process goes through at startup. Such a
# process still has an executable, whereas a dead one has neither.
command_line() {
    # Prefer /proc: this runs during trials, and ps uses ten times the CPU.
    [ -e /proc/self/cmdline ] || { line=$(ps -ww -o args= -p "$1" 2>/dev/null); return; }
    looks=0
    while line=$(tr '\0' ' ' <"/proc/$1/cmdline"); [ -z "$line" ] && [ -e "/proc/$1/exe" ]; do
        looks=$((looks + 1))
        [ $looks -gt 1000 ] && return
        sleep 0.01
    done 2>/dev/null
}

# Process ids are reused, so one counts as ours only while its command line names this cluster.
ours() {
    read -r pid 2>/dev/null <"$1" && [ -n "$pid" ] || return 1
    command_line "$pid"
    case $line in *"$id"*) return 0 ;; *) return 1 ;; esac
}

detach() {
    if command -v setsid >/dev/null; then how=setsid; else how=nohup; fi
    $how sh "$home/control.sh" "$@" </dev/null >/dev/null 2>&1 &
}

stop() {
    tries=0
    while :; do
        left=
        for name; do
            ours "processes/$name/pid" && kill -s KILL "$pid" 2>/dev/null
            if ours "processes/$name/pid" || ours "processes/$name/supervisor"; then left="$left $name"; fi
        done
        [ -z "$left" ] && return 0
        tries=$((tries + 1))
        [ $tries -gt 600 ] && { echo "still running:$left" >&2; return 1; }
        if [ $tries -lt 10 ]; then sleep 0.01; else sleep 0.1; fi
    done
}

verb=$1
shift
case $verb in
start)
    [ -e ended ] && { echo "the cluster has ended" >&2; exit 1; }
    for name; do
        # A command sent twice, after a dropped connection, starts nothing twice.
        mkdir "processes/$name/started" 2>/dev/null || continue
        detach supervise "$name"
        echo $! >"processes/$name/supervisor"
    done
    ;;
supervise)
    cd "processes/$1" || exit 1
    ulimit -n "$(ulimit -Hn)" 2>/dev/null || ulimit -n 10240 2>/dev/null
    sh "$home/processes/$1/command" >stdout 2>stderr
    status=$?
    times >cpu
    echo $status >exit.new && mv exit.new exit
    ;;
status)
    for name; do
        # A restart may remove the file at any moment, so read it without testing for it first.
        if read -r state 2>/dev/null <"processes/$name/exit"; then :
        elif ours "processes/$name/supervisor"; then state=running
        else state=$(cat "processes/$name/exit" 2>/dev/null || echo lost)
        fi
        echo "$name $state $(wc -c 2>/dev/null <"processes/$name/stdout" || echo 0)"
    done
    ;;
stop)
    stop "$@"
    ;;
signal)
    signal=$1
    shift
    for name; do ours "processes/$name/pid" && kill -s "$signal" "$pid"; done
    exit 0
    ;;
reset)
    # Lets processes that have exited be started again in the same folders.
    for name; do
        ours "processes/$name/supervisor" || (cd "processes/$name" && rm -rf started exit pid)
    done
    ;;
expire-at)
    [ -e ended ] && { echo "the cluster has ended" >&2; exit 1; }
    echo "$1" >expiry.$$ && mv expiry.$$ expiry
    ours watcher || { detach watch; echo $! >watcher; }
    ;;
watch)
    trap 'kill $!; exit' TERM
    while [ "$(date +%s)" -lt "$(cat expiry)" ]; do sleep 3 & wait $!; done
    rm -f watcher
    exec sh "$home/control.sh" end
    ;;
end)
    touch ended
    failed=0
    # shellcheck disable=SC2046 # process names are kafkabench's own, with no spaces
    stop $(ls processes 2>/dev/null) || failed=1
    for step in $(ls -r undo 2>/dev/null); do
        if sh -e "undo/$step"; then rm -f "undo/$step"; else failed=1; fi
    done
    rm -rf private
    if [ $failed = 0 ] && ours watcher; then kill "$pid"; fi
    exit $failed
    ;;
esac
