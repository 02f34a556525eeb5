# shellcheck shell=sh disable=SC2154
# What wrapper.sh asks of the mount's code, beyond the host's requests.

still_syncing() { watch_sync && [ "$verdict" = running ]; }

synced() { watch_sync && [ "$verdict" = ok ]; }

# Gives the command time to write its last drafts, then kills what is left of its process group.
end_command() {
    birth "$1" && echo "$1 $born" >"$run/command.pid" && await command 5
    kill -KILL "-$1" 2>/dev/null
}

stop_own() {
    [ ! -d "$run" ] || owned || refuse replaced
    stop
}

flush_result() { cat "$home/flush" 2>/dev/null; }
