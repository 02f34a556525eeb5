#!/bin/sh
# workload.sh status | wait | signal SIGNAL | logs | follow | tail BYTES
# Looks after the workload that supervise.sh runs.
state=/dev/shm/.sandkeep/workload

status() {
    if read -r code 2>/dev/null <$state.exit; then
        echo "exited $code"
    elif ! read -r pid _ 2>/dev/null <$state.pid; then
        echo starting
    elif [ -d "/proc/$pid" ]; then
        echo running
    else
        # It has just ended, or its supervisor was killed too.
        await
        read -r code 2>/dev/null <$state.exit
        echo "exited $code"
    fi
}

# Blocks until the supervisor closes its FIFO. Opening it for writing first keeps the open from blocking.
await() {
    # shellcheck disable=SC2094
    [ ! -p $state.fifo ] || (exec 5<>$state.fifo 6<$state.fifo 5>&- && read -r _ <&6)
}

case $1 in
status) status ;;
wait) await; status ;;
signal)
    [ "$(status)" = running ] && read -r pid _ <$state.pid || exit 0
    kill "-$2" "$pid" || [ ! -d "/proc/$pid" ]
    ;;
logs) cat /.sandkeep/stdout && cat /.sandkeep/stderr >&2 ;;
tail) tail -c "$2" /.sandkeep/stdout && tail -c "$2" /.sandkeep/stderr >&2 ;;
follow)
    exec 7</.sandkeep/stdout 8</.sandkeep/stderr
    pid=self
    while :; do
        # Looked at before the read, so that the last read comes after the last write.
        read -r pid _ 2>/dev/null <$state.pid
        [ -d "/proc/$pid" ] && ended= || ended=yes
        cat <&7 && cat <&8 >&2 || exit
        [ -z "$ended" ] || exit 0
        sleep 0.1
    done
    ;;
esac
