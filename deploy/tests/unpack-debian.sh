#!/bin/sh
# Unpacks Debian packages into a folder. It needs no root, and leaves the machine's own packages alone.
set -eu
[ $# -ge 2 ] || { echo "usage: $0 DIR PACKAGE..." >&2; exit 2; }
mkdir -p "$1"
folder=$(realpath "$1")
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial

apt() { apt-get -qq -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work" "$@"; }
apt update
apt download "$@"
for package in *.deb; do
	dpkg --extract "$package" "$folder"
done
