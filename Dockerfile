# The sidecar, the gateway and the commands, for CPU and GPU alike. See docs/guides/deployment.md.

FROM golang:1.26.8-bookworm AS go

FROM rust:1.95.0-bookworm AS build
COPY --from=go /usr/local/go /usr/local/go
ENV PATH=/usr/local/go/bin:$PATH
WORKDIR /src
# The slow steps come first, so that only a new dependency repeats them.
COPY go.mod go.sum ./
COPY vocab/build-tokenizers.sh vocab/
RUN go mod download && vocab/build-tokenizers.sh && mkdir build/empty
COPY . .
RUN go build -trimpath -buildvcs=true -ldflags '-s -w' -tags tokenizers -o bin/logitgate ./cmd/logitgate

# Holds glibc, libstdc++ and certificates, and no shell. On a GPU the container runtime adds the driver.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/bin/logitgate /usr/local/bin/
COPY LICENSE /usr/share/doc/logitgate/
# A new Docker volume takes the owner of its mount point.
COPY --from=build --chown=65532:65532 /src/build/empty /run/logitgate
COPY --from=build --chown=65532:65532 /src/build/empty /cache
# No LOGITGATE_* variable is set, because it would reach every command that has a flag of that name.
ENV HF_HOME=/cache/huggingface
# Where some clusters mount the driver.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/logitgate"]
CMD ["serve", "--listen=unix:///run/logitgate/logitgate.sock"]
