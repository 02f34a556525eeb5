#!/bin/sh
# Stands in for msb, and notes each call in the file `calls`.
printf '%s\0' "$*" >>"${0%/*}/calls"
# msb starts each microVM through MSB_PATH, and needs the real binary there.
export MSB_PATH="$SANDKEEP_BENCH_MSB"
exec "$MSB_PATH" "$@"
