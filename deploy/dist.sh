#!/bin/sh
# Leaves in dist/ an archive and a wheel for each architecture, both with the full build, the sdist and their checksums.
# Run it by `make dist`, which installs uv, auditwheel, patchelf and the compilers for the other architecture.
set -eu
cd "$(dirname "$0")/.."
stage=build/archives
rm -rf dist $stage
mkdir -p dist $stage/wheels

build() { CGO_ENABLED=1 go build -trimpath -buildvcs=true -ldflags '-s -w' -tags tokenizers -o "$1" ./cmd/logitgate; }

# Takes Go's name for an architecture, the compilers' name for it, and the file to write.
cross_build() (
	cross=$(realpath build/cross)
	tools=$cross/bin/$2-conda-linux-gnu
	target=$2-unknown-linux-gnu
	PATH=$cross/bin:$PATH CARGO_TARGET_DIR=$cross/tokenizers TARGET_CC=${tools##*/}-gcc TARGET_CXX=${tools##*/}-g++ \
		TARGET_AR=${tools##*/}-ar vocab/build-tokenizers.sh "$target"
	libraries=$(realpath "build/lib/$target")
	# This compiler's C++ library is newer than most systems', so the linker must find the static one first.
	ln -sf "$("$tools-g++" -print-file-name=libstdc++.a)" "$libraries"
	export GOARCH="$1" CC="$tools-gcc" CGO_LDFLAGS="-L$libraries"
	build "$3"
	# The compiler has the program look for its libraries under build/cross.
	patchelf --remove-rpath "$3"
)

native=$(go env GOHOSTARCH)
vocab/build-tokenizers.sh
build "$stage/$native/logitgate"
case $native in
amd64) cross_build arm64 aarch64 $stage/arm64/logitgate ;;
arm64) cross_build amd64 x86_64 $stage/amd64/logitgate ;;
esac
version=$("$stage/$native/logitgate" --version)

for arch in amd64 arm64; do
	LOGITGATE_BUILD_PROGRAM=$PWD/$stage/$arch/logitgate uv build --quiet --wheel --out-dir $stage/wheels python

	name=logitgate-$version-linux-$arch
	cp -R LICENSE README.md docs $stage/$arch
	echo "logitgate $version for linux/$arch, from $(git describe --always --dirty). The model's own tokenizer is linked in." |
		tee $stage/$arch/BUILD
	mv $stage/$arch "$stage/$name"
	tar --create --gzip --owner=0 --group=0 --sort=name --mtime="@$(git log -1 --format=%ct)" \
		--directory $stage --file "dist/$name.tar.gz" "$name"
done

# It reads which versions of the system's libraries a program needs, and gives its wheel the oldest tag that has them.
for wheel in "$stage"/wheels/*.whl; do
	auditwheel repair --wheel-dir dist "$wheel"
done
uv build --quiet --sdist --no-create-gitignore --out-dir dist python
cd dist
sha256sum -- *.tar.gz *.whl >SHA256SUMS
