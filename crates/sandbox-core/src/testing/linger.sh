#!/bin/sh
# Usage: linger.sh TICKET SECONDS SCRIPT
# Runs the script, which removes a warm sandbox, unless someone takes its ticket in time.
ticket=$1 left=$2 removal=$3
while [ -e "$ticket" ] && [ "$left" -gt 0 ]; do
    sleep 1
    left=$((left - 1))
done
# A ticket that went with its whole folder was not taken.
if rm -- "$ticket" || [ ! -d "${ticket%/*}" ]; then
    eval "$removal"
fi
