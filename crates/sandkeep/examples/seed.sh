#!/bin/sh
# seed.sh [IMAGE]: seeds a sandbox once, and gives each of two users a copy of their own.
set -eu
export SANDKEEP_NAMESPACE="example-$$"
trap 'sandkeep rm -f "source-$$" "first-$$" "second-$$" >&2; sandkeep checkpoint rm seeded >&2' EXIT

sandkeep run -d --name "source-$$" -m 256M --net none "${1:-alpine}" -- sleep 600 >&2
sandkeep exec "source-$$" -- sh -c 'echo seeded >/notes'
sandkeep checkpoint create "source-$$" seeded >&2

for user in first second; do
    sandkeep restore seeded --name "$user-$$" >&2
    echo "changed by the $user user" | sandkeep exec -i "$user-$$" -- sh -c 'cat >>/notes; cat /notes'
done
