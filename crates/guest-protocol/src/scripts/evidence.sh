#!/bin/sh
# evidence.sh MARKER [PID...]
# Puts MARKER in guest memory, unless it is empty. Then prints the marker that is there, and the
# pid and start time of each supervised process and of each PID.
state=/dev/shm/.sandkeep
if [ -n "$1" ]; then
    { [ -d $state ] || mkdir -m 1777 $state; } && echo "$1" >$state/marker || exit
fi
shift
marker=
read -r marker 2>/dev/null <$state/marker
echo "$marker"

show() {
    read -r stat 2>/dev/null <"/proc/$1/stat" || return
    # shellcheck disable=SC2086 # field 20 after the name is the start time
    set -- "$1" ${stat##*) }
    echo "$1 ${21}"
}

for pid; do show "$pid"; done
for file in "$state"/*.pid; do
    read -r pid started 2>/dev/null <"$file" || continue
    # A process that ran to its end under its supervisor was not lost.
    show "$pid" || { [ -s "${file%.pid}.exit" ] || sleep 0.2; [ -s "${file%.pid}.exit" ] && echo "$pid $started"; }
done
exit 0
