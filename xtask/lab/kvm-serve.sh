#!/bin/bash
# Runs kvm-lab's commands inside the emulated machine, one at a time on each serial port.
# A request is a line, "MARK BASE64-SCRIPT". The reply is the script's output, then "MARK STATUS".
export HOME=/mnt TMPDIR=/mnt/tmp MSB_HOME=/mnt/m
export PATH=/mnt/msb/bin:/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin
mkdir -m 1777 "$TMPDIR"
/mnt/wire-outside.sh || exit

# Reading an empty pipe is the nap: a `sleep` process for each poll would use half the core.
mkfifo /mnt/nap
exec 4<>/mnt/nap

serve() {
    local mark script output pid follower status
    while :; do
        if ! read -r mark script <&3; then
            read -r -t 0.3 -u 4
            continue
        fi
        [[ $mark ]] || continue # a nudge
        # Through a file, so that a process left in the background cannot hold the reply open.
        output=$TMPDIR/$mark
        : >"$output"
        bash -c "$(base64 -d <<<"$script")" </dev/null >>"$output" 2>&1 3<&- 4<&- &
        pid=$!
        tail -s 0.1 --pid="$pid" -c +1 -f "$output" >&3 2>/dev/null &
        follower=$!
        wait "$pid"
        status=$?
        wait "$follower"
        echo "$mark $status" >&3
        rm -f "$output"
    done
}

for port in /dev/vport*p*; do serve 3<>"$port" & done
echo KVM-LAB-READY
while :; do wait; done
