#!/bin/sh
# How `home` and `archive.tar` were made, with commit 3a9511c. Never record them again: homes like it exist.
#
#     docker-lab run sh record.sh SANDKEEP SEED_PROGRAM OUT
set -eu
sandkeep=$1 seed=$2 out=$3
scratch=$(mktemp -d)
cd "$scratch"
export SANDKEEP_BACKEND=docker

clear_home() {
    "$sandkeep" ls -q | xargs -r "$sandkeep" rm
    "$sandkeep" prune --older-than 0
}

# A colleague's archive, from a sandbox with the same name as ours. Its image is one small file.
export SANDKEEP_HOME="$scratch/theirs"
printf 'void _start(void) { for (;;) __asm__("syscall" : : "a"(34)); }' >idle.c
cc -Os -s -static -nostdlib -Wl,-n -o idle idle.c
tar -c idle | docker import -c 'CMD ["/idle"]' - idle:recorded
"$sandkeep" run -d --name agent --net none -m 64M -e WHO=colleague idle:recorded
"$sandkeep" checkpoint create agent theirs -o "$out/archive.tar"
clear_home

export SANDKEEP_HOME="$scratch/home"
"$sandkeep" run -d --name agent --net none -e WHO=me --mount type=volume,dst=/work busybox:lab -- sleep 3600
for turn in 1 2; do
    "$sandkeep" exec agent -- sh -c "echo $turn >/work/turn"
    "$sandkeep" checkpoint create agent "turn-$turn" -m "after turn $turn"
done
"$sandkeep" rollback agent turn-1
"$sandkeep" checkpoint import "$out/archive.tar"
"$sandkeep" restore turn-2 --name copy

cat >compose.yaml <<'END'
services:
  db: {image: "busybox:lab", command: sleep 3600, volumes: ["data:/data"]}
  web: {image: "busybox:lab", command: sleep 3600, depends_on: [db]}
volumes:
  data:
END
"$sandkeep" stack up --name shop
"$sandkeep" stack checkpoint shop filled
"$seed"

cp -R "$SANDKEEP_HOME" "$out/home"
clear_home
docker rmi idle:recorded
rm -r "$scratch"
