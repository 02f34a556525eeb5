#!/bin/sh
# failed.sh NAME LOG
# Exits as the supervised command NAME did, showing its log's end; with 0 while it runs.
read -r code 2>/dev/null <"/dev/shm/.sandkeep/$1.exit" || exit 0
tail -n 20 "$2" >&2
exit "$code"
