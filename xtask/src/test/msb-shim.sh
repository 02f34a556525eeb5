#!/bin/sh
# Stands in for msb, and adds a line to the file `boots` for each microVM that it is asked for.
here=${0%/*}
case ${1-} in
create | run | start | restore) echo "$1" >>"$here/boots" ;;
fork | branch)
    naming=
    for word; do
        case $word in
        --names) naming=yes ;;
        -n | --name | --name=* | --names=*) naming= && echo "$1" >>"$here/boots" ;;
        -*) naming= ;;
        *) [ -z "$naming" ] || echo "$1" >>"$here/boots" ;;
        esac
    done
    ;;
esac
# msb starts each microVM through MSB_PATH, and needs the real binary there.
read -r MSB_PATH <"$here/real"
export MSB_PATH
exec "$MSB_PATH" "$@"
