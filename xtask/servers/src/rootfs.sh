#!/bin/sh
# Usage, in an empty folder: rootfs.sh USER VOLUME ENTRYPOINT-TEXT PACKAGE...
# Writes rootfs.tar.
set -eu
user=$1 volume=$2 entrypoint=$3
shift 3
umask 022
mkdir -p debs/partial root "data$volume"

# Against an empty status, apt fetches all that the packages need.
: >status
apt-get install -qq --download-only --no-install-recommends -o Debug::NoLocking=true \
    -o APT::Sandbox::User="$(id -un)" -o Dir::State::status="$PWD/status" \
    -o Dir::Cache::archives="$PWD/debs" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= \
    "$@" busybox-static
for deb in debs/*.deb; do
    case ${deb#debs/} in
    libllvm* | libz3* | *perl* | locales*) ;;
    *) dpkg -x "$deb" root ;;
    esac
done
rm -rf root/usr/share/doc root/usr/share/locale root/usr/share/man root/usr/lib/postgresql/*/lib/bitcode

mkdir -p root/bin root/etc root/tmp root/usr/local/bin root/var/run/postgresql "root$volume"
[ "$user" != postgres ] || mkdir root/docker-entrypoint-initdb.d
chmod 1777 root/tmp root/var/run/postgresql
[ -e root/bin/busybox ] || ln -s ../usr/bin/busybox root/bin/busybox
for applet in $(root/bin/busybox --list); do
    [ -e "root/bin/$applet" ] || ln -sf busybox "root/bin/$applet"
done
for program in root/usr/lib/postgresql/*/bin/*; do
    [ ! -e "$program" ] || ln -s "${program#root}" root/usr/local/bin/
done
printf 'root:x:0:0::/:/bin/sh\n%s:x:999:999::/:/bin/sh\n' "$user" >root/etc/passwd
printf 'root:x:0:\n%s:x:999:\n' "$user" >root/etc/group
printf %s "$entrypoint" >root/entrypoint
chmod 755 root/entrypoint

rmdir "root$volume"
tar -cf rootfs.tar --numeric-owner --owner=0 --group=0 -C root .
tar -rf rootfs.tar --numeric-owner --owner=999 --group=999 --mode=700 -C data ".$volume"
