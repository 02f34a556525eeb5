#!/bin/sh
# merge.sh FOLDER ID KEEPS OWNER CLAIMS
# Unpacks stdin into a staging folder, then renames what it holds under new/ into FOLDER.
# With KEEPS, a file that is replaced keeps its mode and owner. OWNER, if given, gets each file and
# folder that the copy names, and with CLAIMS also FOLDER. Exits with 3 on a conflict.
folder=$1 hidden=.sandkeep-$2 keeps=$3 owner=$4 claims=$5
newline='
'

conflict() {
    printf '%s\n' "$1" >&2
    exit 3
}

# The kernel writes a space in a mount point's name as \040.
list_mounts() {
    while read -r _ _ _ _ point _; do
        while [ "${point#*\\}" != "$point" ]; do
            printf '%s' "${point%%\\*}"
            point=${point#*\\}
            # shellcheck disable=SC2059 # the format is the escape
            printf "\\${point%"${point#???}"}"
            point=${point#???}
        done
        printf '%s\n' "$point"
    done </proc/self/mountinfo
}

is_mount() {
    case $mounts in *"$newline$1$newline"*) return 0 ;; *) return 1 ;; esac
}

is_file() {
    [ -f "$1" ] && [ ! -L "$1" ]
}

is_folder() {
    [ -d "$1" ] && [ ! -L "$1" ]
}

# Sets $real. The dot keeps a newline at the end of a name.
resolve() {
    real=$(readlink -f "$1" && echo .) || exit
    real=${real%??}
}

claim() {
    [ -z "$owner" ] || [ "$1" = / ] || [ -k "$1" ] || chown "$owner" "$1" || exit
}

# give MODE/OWNER NAME...: changes the files whose line in $olds says so.
give() {
    wanted=$1
    shift
    for had in $olds; do
        [ "$had" != "$wanted" ] || set -- "$@" "$1"
        shift
    done
    chown "${wanted#*/}" "$@" && chmod "${wanted%/*}" "$@" || exit
}

# Gives staged files the modes and owners of those that they replace in $to.
inherit() {
    for file; do
        shift
        if is_file "$file" && is_file "$to/$file"; then set -- "$@" "$file"; fi
    done
    [ $# -gt 0 ] || return 0
    olds=$(cd "$to/" && stat -c "%a/${owner:-%u:%g}" "$@") || exit
    [ "$olds" != "$(stat -c %a/%u:%g "$@")" ] || return 0
    given=
    for kind in $olds; do
        case "$given " in *" $kind "*) continue ;; esac
        give "$kind" "$@"
        given="$given $kind"
    done
}

# Renames a batch into $to. Between file systems `mv` copies, so the batch stops off beside $to.
place() {
    [ $# -gt 0 ] && [ "$pass" = move ] || return 0
    [ -z "$keeps" ] || inherit "$@"
    if [ -z "$is_far" ]; then
        mv -f "$@" "$to/" || exit
    else
        near=$to/$hidden-near
        mkdir -m 700 "$near" || exit
        mv "$@" "$near/" && (cd "$near" && mv -f "$@" "$to/")
        status=$?
        rm -rf "$near"
        [ $status = 0 ] || exit $status
    fi
}

enter() {
    [ -d "$old" ] || conflict "$old is a file, which a folder cannot replace"
    [ "$pass" = check ] || claim "$old"
    if [ -L "$old" ] || is_mount "$old"; then
        resolve "$old"
        walk "$name" "$real" yes
    else
        walk "$name" "$old" "$is_far"
    fi || exit
}

write_through_link() {
    [ ! -d "$old" ] || conflict "$old is a folder, which a file cannot replace"
    [ -e "$old" ] || conflict "$old is a link that leads nowhere"
    [ "$pass" = move ] || return 0
    resolve "$old"
    rm -rf "$stage/one" && mkdir "$stage/one" && mv "$name" "$stage/one/${real##*/}" &&
        walk "$stage/one" "${real%/*}/" yes || exit
}

cannot_be_renamed_over() {
    case $old in /proc/* | /sys/*) return 0 ;; esac
    [ ! -f "$old" ] || is_mount "$old"
}

# walk FROM TO IS_FAR: IS_FAR is set if TO may be on another file system.
walk() (
    cd "$1" || exit
    to=${2%/} is_far=$3
    set --
    for name in ./* ./.[!.]* ./..?*; do
        [ -e "$name" ] || [ -L "$name" ] || continue
        old=$to/${name#./}
        if [ ! -e "$old" ] && { [ ! -L "$old" ] || [ -z "$keeps" ]; }; then
            set -- "$@" "$name"
        elif is_folder "$name"; then
            enter
        elif is_folder "$old"; then
            conflict "$old is a folder, which a file cannot replace"
        elif is_file "$name" && [ -L "$old" ]; then
            write_through_link
        elif is_file "$name" && cannot_be_renamed_over; then
            [ "$pass" = check ] || cat "$name" >"$old" || exit
        else
            set -- "$@" "$name"
        fi
        [ $# -lt 200 ] || { place "$@" && set --; }
    done
    place "$@"
)

# Nobody may be listening by the time that there is something to clean up.
trap '' HUP PIPE
umask 022
# A folder that takes no new file may still hold a mount or a device.
stage=${folder%/}/$hidden is_far=
if [ "$folder" = /dev ] || ! refusal=$(mkdir -m 700 "$stage" 2>&1); then
    is_far=yes
    for stage in "/tmp/$hidden" "/dev/shm/$hidden" ""; do
        [ -n "$stage" ] || { printf '%s\n' "$refusal" >&2 && exit 1; }
        ! mkdir -m 700 "$stage" 2>/dev/null || break
    done
fi
trap 'cd / && rm -rf "$stage"' EXIT
cd "$stage" && mkdir new || exit
if [ -n "$owner" ]; then tar -xf -; else tar -xof -; fi || exit
# tar takes a stream that ends between two files for a whole one.
[ -e whole ] || { echo "the copy was cut short" >&2 && exit 1; }

mounts=$newline$(list_mounts)$newline
for pass in check move; do
    walk new "$folder" "$is_far" || exit
done
[ -z "$claims" ] || claim "$folder"
