#!/bin/sh
# Leaves in dist/ an archive for each architecture, the wheel and their checksums. Needs cargo and uv.
set -eu
cd "$(dirname "$0")/.."
stage=build/archives
rm -rf dist $stage
mkdir -p dist
vocab/build-tokenizers.sh

native=$(go env GOHOSTARCH)
for arch in amd64 arm64; do
	# The tokenizer is Rust and C++, so only this machine's own architecture can link it.
	if [ "$arch" = "$native" ]; then
		cgo=1 tags=tokenizers note="The model's own tokenizer is linked in. Needs glibc and libstdc++."
	else
		cgo=0 tags= note="No tokenizer is linked in: masks are the same, but there are no forced tokens. Needs glibc."
	fi
	CGO_ENABLED=$cgo GOOS=linux GOARCH=$arch \
		go build -trimpath -buildvcs=true -ldflags '-s -w' -tags "$tags" -o $stage/$arch/logitgate ./cmd/logitgate
	version=$(go version -m $stage/$arch/logitgate | awk '$1 == "mod" { print $3 }')
	[ "$version" != "(devel)" ] || { echo "$0: the version comes from git, and this is not a clone" >&2; exit 1; }

	name=logitgate-$version-linux-$arch
	cp -R LICENSE README.md docs $stage/$arch
	echo "logitgate $version for linux/$arch. $note" | tee $stage/$arch/BUILD
	mv $stage/$arch "$stage/$name"
	tar --create --gzip --owner=0 --group=0 --sort=name --mtime="@$(git log -1 --format=%ct)" \
		--directory $stage --file "dist/$name.tar.gz" "$name"
done

uv build --quiet --wheel --no-create-gitignore --out-dir dist python
cd dist
sha256sum -- *.tar.gz *.whl >SHA256SUMS
