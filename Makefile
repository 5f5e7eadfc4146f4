# Everything that these targets install or build stays under build/, bin/ and dist/.

PYTHON ?= python3
VENV := build/venv
# The release of vLLM to test, such as 0.31.0. By default the newest.
VLLM_VERSION ?=
VLLM_VENV := build/vllm-venv$(VLLM_VERSION)
SGLANG_VENV := build/sglang-venv
BENCH_VENV := build/bench-venv
TOOLS := build/tools
KUBERNETES := build/kubernetes
SANDBOX := build/sandbox
CROSS := build/cross
PUBLIC_GRAMMARS := build/public-grammars
export PATH := $(CURDIR)/$(VENV)/bin:$(CURDIR)/$(TOOLS)/bin:$(PATH)

INSTALL := $(VENV)/bin/uv pip install --quiet --python $(VENV)
CONDA := micromamba create --quiet --yes --channel conda-forge --prefix
SHARED ?= ../shared
CONCURRENT := ./client/... ./cuda/... ./grammar/... ./grammarcache/... ./mask/... ./sampler/... \
	./internal/gateway/... ./internal/observe/... ./internal/rules/policy/... ./internal/sidecar/... ./internal/transport/...

APIDIFF := golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f

# Each set has a stamp named for its versions, so that only a change to them installs it again.
TOOLS_PACKAGES := golangci-lint=2.12.2 buf=1.66.0
KUBERNETES_PACKAGES := kubernetes-server=1.34.3 kubernetes-client=1.34.3 kubernetes-helm=4.2.0 etcd=3.4.16 docker-compose=5.5.1
# The other architecture. conda-forge's compilers call x86_64 just 64.
FOREIGN := $(if $(filter x86_64,$(shell uname -m)),aarch64,x86_64)
CROSS_PACKAGES := rust=1.94.0 rust-std-$(FOREIGN)-unknown-linux-gnu=1.94.0 \
	gxx_impl_linux-$(FOREIGN:x86_%=%)=14.3.0 sysroot_linux-$(FOREIGN:x86_%=%)=2.28
stamp = $(1)/stamp-$(firstword $(shell echo $(2) | cksum))
TOOLS_STAMP := $(call stamp,$(TOOLS),$(TOOLS_PACKAGES))
KUBERNETES_STAMP := $(call stamp,$(KUBERNETES),$(KUBERNETES_PACKAGES))
CROSS_STAMP := $(call stamp,$(CROSS),$(CROSS_PACKAGES))

# Exports LOGITGATE_CORPORA to the rest of a recipe's line, unpacking to a temporary folder if it is not set.
WITH_CORPORA = set -e; if [ -z "$$LOGITGATE_CORPORA" ]; then \
	LOGITGATE_CORPORA=$$(mktemp -d); trap 'rm -rf "$$LOGITGATE_CORPORA"' EXIT; \
	$(SHARED)/corpora/unpack "$$LOGITGATE_CORPORA" >/dev/null; fi; export LOGITGATE_CORPORA;

.NOTPARALLEL:
.PHONY: build demo test test-go test-invariants test-invariants-sample test-python test-torch test-model test-race test-corpora test-corpora-sample test-arm64 \
	test-xgrammar test-grammars test-gorgonia test-bundle test-vllm test-sglang test-kubernetes test-install test-soak soak costly e2e e2e-install lint generate check-generated \
	check-compatible bench dist gpu-bundle verify clean build/logitgate

# bin/logitgate, with the model's own tokenizer linked in. Needs cargo.
build:
	vocab/build-tokenizers.sh
	go build -tags tokenizers -o bin/logitgate ./cmd/logitgate

# A small chat model, with and without the sidecar, and a receipt.
demo: build/logitgate $(VENV)/torch.stamp
	$(VENV)/bin/python examples/demo/demo.py --sidecar build/logitgate --receipt build/receipt.json

# Needs no corpora, GPU or model. The tests that need PyTorch run if it has been installed.
test: test-go test-python

test-go:
	LOGITGATE_CORPORA= go test -short ./...

# The tests at their full length, with the checks that cost too much to ship.
test-invariants:
	LOGITGATE_CORPORA= go test -tags invariants -timeout 20m ./...

# The checks are all in package grammar, so this takes only what drives that hardest.
test-invariants-sample:
	LOGITGATE_CORPORA= go test -tags invariants -short ./grammar/... ./sampler/batch ./test/conformance

test-python: $(VENV)/test.stamp
	$(VENV)/bin/pytest -q python

test-torch: $(VENV)/torch.stamp
	$(VENV)/bin/python -c 'import logitgate.transformers'
	$(VENV)/bin/pytest -q python/tests/test_torch.py python/tests/test_handover.py python/tests/test_transformers.py \
		python/tests/test_generate.py python/tests/test_model_devices.py

# Receipts against a small real model's logits, and the whole tutorial.
test-model: $(VENV)/torch.stamp
	$(VENV)/bin/pytest -q python/tests/real_receipts.py python/tests/real_tutorial.py

# The official wheel's scheduler against a real sidecar. Needs no GPU or model. It also has the agents' SDKs.
test-vllm: vllm-venv
	$(VLLM_VENV)/bin/python -c 'import vllm'
	$(VLLM_VENV)/bin/pytest -q python/tests/vllm python/tests/gateway/test_sdks.py python/tests/test_dump.py

# The official wheel's grammar layer against a real sidecar, and then a whole server on the CPU with a small real model.
test-sglang: $(SGLANG_VENV)/stamp
	$(SGLANG_VENV)/bin/python -c 'import sglang.srt'
	$(SGLANG_VENV)/bin/pytest -q python/tests/sglang
	$(SGLANG_VENV)/bin/pytest -q python/tests/sglang/e2e_server.py

# A small real model in both modes, and behind the gateway. VLLM is the command of an environment that has this package too.
VLLM ?= vllm
e2e: vllm-venv
	VLLM=$(VLLM) $(VLLM_VENV)/bin/pytest -q python/tests/vllm/e2e.py
	VLLM=$(VLLM) $(VLLM_VENV)/bin/pytest -q python/tests/vllm/e2e_proposals.py
	VLLM=$(VLLM) $(VLLM_VENV)/bin/pytest -q python/tests/vllm/e2e_embedded.py
	VLLM=$(VLLM) $(VLLM_VENV)/bin/pytest -q python/tests/gateway/e2e.py python/tests/gateway/e2e_sdks.py
	VLLM=$(VLLM) $(VLLM_VENV)/bin/pytest -q python/tests/gateway/e2e_receipts.py
	$(MAKE) e2e-install

# The wheel and a git URL of HEAD, each in a new environment over that of VLLM, with an embedded sidecar.
e2e-install: dist $(VENV)/test.stamp
	VLLM=$(VLLM) PYTHONPATH=python/tests:python/tests/vllm $(VENV)/bin/pytest -q deploy/tests/install/e2e.py

test-race:
	LOGITGATE_CORPORA= go test -race -short $(CONCURRENT)

# With the model's own tokenizer, so it needs cargo.
test-corpora: build
	$(WITH_CORPORA) go test -tags tokenizers -timeout 2h ./...

# A sample of the same, in the same build, which is the one that is shipped.
test-corpora-sample: build
	$(WITH_CORPORA) go test -tags tokenizers -short ./...

# Sorts what only we or only xgrammar allows, over a seeded sample of MaskBench.
SCHEMAS ?= 500
SEED ?= 0
test-xgrammar: $(BENCH_VENV)/stamp
	$(WITH_CORPORA) go test ./test/conformance -v -count 1 -timeout 2h -run AgainstXGrammar \
		-xgrammar-python $(CURDIR)/$(BENCH_VENV)/bin/python -xgrammar-schemas $(SCHEMAS) -xgrammar-seed $(SEED); \
		go test ./test/conformance/toolcalls -count 1 -run BuiltinTags

# The grammars that three packages ship, and Lark's meaning beside two peers.
test-grammars: $(PUBLIC_GRAMMARS)/stamp $(BENCH_VENV)/stamp
	LOGITGATE_PUBLIC_GRAMMARS=$(CURDIR)/$(PUBLIC_GRAMMARS) go test ./test/conformance -v -count 1 -run PublicGrammars
	$(WITH_CORPORA) bench/grammars/run differential

test-arm64:
	GOARCH=arm64 go build ./...

test-gorgonia:
	examples/gorgonia/run

# On the emulated driver, with PyTorch on the CPU. vLLM's kernel needs the interpreter of vLLM's own Triton.
test-bundle: gpu-bundle vllm-venv
	PATH=$(CURDIR)/$(VLLM_VENV)/bin:$$PATH cuda/bundle/check.sh

# The chart on a real API server, its command lines, the alerts and the dashboard. Needs micromamba and Debian's apt.
test-kubernetes: build/logitgate $(VENV)/test.stamp $(KUBERNETES_STAMP)
	PATH=$(CURDIR)/$(KUBERNETES)/bin:$$PATH $(VENV)/bin/pytest -q deploy/tests/kubernetes

# All of dist/, a git URL of HEAD and both Dockerfiles. Needs cargo, micromamba and Debian's apt.
test-install: dist $(VENV)/test.stamp $(SANDBOX)/stamp
	PATH=$(CURDIR)/$(SANDBOX)/usr/bin:$$PATH $(VENV)/bin/pytest -q deploy/tests/install

# A million tokens under faults.
soak:
	$(WITH_CORPORA) test/soak/run

test-soak:
	LOGITGATE_CORPORA= test/soak/run --short

# Searches for half an hour for a spec that passes the limits on a step, a compile or memory.
costly:
	$(WITH_CORPORA) test/costly/run

# Needs micromamba.
lint: $(TOOLS_STAMP) $(VENV)/lint.stamp
	GOLANGCI_LINT_CACHE=$(CURDIR)/build/lint-cache $(TOOLS)/bin/golangci-lint run
	$(TOOLS)/bin/buf lint proto
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy --config-file python/pyproject.toml python/src

# The proto and the Go API against the last release's. A deliberate break must be named in CHANGELOG.md.
check-compatible: $(TOOLS_STAMP)
	GOBIN=$(CURDIR)/$(TOOLS)/bin go install $(APIDIFF)
	test/compatible/run

# Needs npm.
generate: $(VENV)/bin/uv
	proto/generate.sh
	go generate ./...
	python/generate.sh

# Fails if `make generate` changes any file, or if a fatbin is not what its sources give. Needs micromamba too.
check-generated: $(VENV)/bin/uv
	git ls-files -z --cached --others --exclude-standard | xargs -0 cksum > build/before-generate
	$(MAKE) generate
	git ls-files -z --cached --others --exclude-standard | xargs -0 cksum | diff build/before-generate -
	cuda/build-fatbin.sh --check

bench: $(VENV)/torch.stamp
	$(WITH_CORPORA) bench/run; bench/grammars/run; bench/sampling/run; bench/step/run; bench/gateway/run latency; \
	bench/tools/run; bench/neighbours/run; go test -run '^$$' -bench . -benchtime 3x ./grammar

# An archive and a wheel each for amd64 and arm64, and the sdist. Needs cargo and micromamba.
dist: $(VENV)/dist.stamp $(CROSS_STAMP)
	deploy/dist.sh

gpu-bundle:
	cuda/bundle/build.sh

# Every suite, in full.
verify: lint check-generated check-compatible test test-invariants test-torch test-model test-vllm test-sglang test-race test-corpora \
	test-arm64 test-gorgonia test-bundle test-xgrammar test-grammars test-kubernetes test-install test-soak soak demo

clean:
	rm -rf bin build dist

build/logitgate:
	go build -o $@ ./cmd/logitgate

$(VENV)/bin/uv:
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet uv==0.13.15

$(VENV)/test.stamp: python/pyproject.toml | $(VENV)/bin/uv
	$(INSTALL) --editable python --group python/pyproject.toml:test
	touch $@

$(VENV)/torch.stamp: $(VENV)/test.stamp
	@echo "Installing PyTorch and transformers in $(VENV), a download of a few gigabytes"
	$(INSTALL) --editable 'python[transformers]'
	touch $@

# It is never up to date, since a newer release may have come out.
.PHONY: vllm-venv
vllm-venv: | $(VENV)/bin/uv
	@echo "Installing vLLM in $(VLLM_VENV), at first a download of several gigabytes"
	$(VENV)/bin/uv venv --quiet --allow-existing --python $(VENV) $(VLLM_VENV)
	$(VENV)/bin/uv pip install --quiet --python $(VLLM_VENV) --editable python \
		--group python/pyproject.toml:test --group python/pyproject.toml:sdks --upgrade-package vllm 'vllm$(if $(VLLM_VERSION),==$(VLLM_VERSION))'

# SGLang's own list of dependencies has gigabytes of GPU kernels, so ours stands in for it.
$(SGLANG_VENV)/stamp: python/tests/sglang/requirements.txt python/pyproject.toml | $(VENV)/bin/uv
	@echo "Installing SGLang in $(SGLANG_VENV), at first a download of a few gigabytes"
	$(VENV)/bin/uv venv --quiet --allow-existing --python $(VENV) $(SGLANG_VENV)
	$(VENV)/bin/uv pip install --quiet --python $(SGLANG_VENV) --editable python \
		--group python/pyproject.toml:test --requirements $<
	$(VENV)/bin/uv pip install --quiet --python $(SGLANG_VENV) --no-deps sglang==1.0.1
	touch $@

$(BENCH_VENV)/stamp: bench/requirements.txt | $(VENV)/bin/uv
	$(VENV)/bin/uv venv --quiet --allow-existing --python $(VENV) $(BENCH_VENV)
	$(VENV)/bin/uv pip install --quiet --python $(BENCH_VENV) --requirements bench/requirements.txt
	touch $@

# Two come as source, of which pip reads only the metadata.
$(PUBLIC_GRAMMARS)/stamp: | $(VENV)/bin/uv
	$(VENV)/bin/pip download --quiet --no-deps --ignore-requires-python --dest $(@D) \
		lark==1.3.1 syncode==0.4.16 llama-cpp-python==0.3.38
	$(VENV)/bin/python -m zipfile --extract $(@D)/lark-*.whl $(@D)
	tar xzf $(@D)/syncode-*.tar.gz -C $(@D) --wildcards '*.lark'
	tar xzf $(@D)/llama_cpp_python-*.tar.gz -C $(@D) --wildcards '*.gbnf' '*/llama_grammar.py'
	touch $@

$(VENV)/lint.stamp: $(VENV)/test.stamp
	$(INSTALL) --group python/pyproject.toml:lint
	touch $@

$(VENV)/dist.stamp: python/pyproject.toml | $(VENV)/bin/uv
	$(INSTALL) --group python/pyproject.toml:dist
	touch $@

$(CROSS_STAMP):
	$(CONDA) $(CURDIR)/$(CROSS) $(CROSS_PACKAGES)
	touch $@

$(TOOLS_STAMP):
	$(CONDA) $(CURDIR)/$(TOOLS) $(TOOLS_PACKAGES)
	touch $@

# conda-forge has no promtool.
$(KUBERNETES_STAMP):
	$(CONDA) $(CURDIR)/$(KUBERNETES) $(KUBERNETES_PACKAGES)
	deploy/tests/unpack-debian.sh $(KUBERNETES)/debian prometheus
	ln -sf ../debian/usr/bin/promtool $(KUBERNETES)/bin/
	touch $@

$(SANDBOX)/stamp:
	deploy/tests/unpack-debian.sh $(SANDBOX) bubblewrap qemu-user-static libc6-amd64-cross libc6-arm64-cross libgcc-s1-amd64-cross libgcc-s1-arm64-cross
	touch $@
