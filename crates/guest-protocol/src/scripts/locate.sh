#!/bin/sh
# locate.sh PATH TOOL...
# Prints what the longest part of PATH that exists is, then that part with its links resolved, a
# NUL, and the rest. Exits with 127 if a TOOL is missing.
found=$1 rest=
shift
for tool; do
    command -v "$tool" >/dev/null || { echo "$tool: not found" >&2 && exit 127; }
done
while [ ! -e "${found:-/}" ]; do
    rest=/${found##*/}$rest found=${found%/*}
done
if [ -d "$found/" ]; then echo folder; else echo file; fi
readlink -f "${found:-/}" || printf '%s\n' "$found"
printf '\0%s' "$rest"
