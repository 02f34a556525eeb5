#!/bin/sh
# locate.sh PATH
# Prints what is at PATH, then the path with its links resolved. Exits with 127 if there is no tar.
command -v tar >/dev/null || { echo "tar: not found" >&2 && exit 127; }
if [ -d "$1" ]; then echo folder; elif [ -e "$1" ]; then echo file; else echo missing; fi
found=$1 rest=
while [ ! -e "${found:-/}" ]; do
    rest=/${found##*/}$rest found=${found%/*}
done
printf '%s%s' "$(readlink -f "${found:-/}" || echo "$found")" "$rest"
