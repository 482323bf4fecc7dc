#!/usr/bin/env bash
# Usage: images.sh build|push|kind. Reads REGISTRY and TAG, and may read ENGINE and BUILD_ARGS.
set -euo pipefail
read -ra engine <<<"${ENGINE:-$(command -v docker || command -v podman || command -v buildah || true)}"
read -ra build_args <<<"${BUILD_ARGS:-}"
if ((${#engine[@]} == 0)); then
  echo "Install Docker, Podman or Buildah, or name one with ENGINE." >&2
  exit 1
fi
if [[ $1 == push && $REGISTRY == localhost ]]; then
  echo "Name a registry that the cluster can pull from, as in: make push REGISTRY=registry.example/bench" >&2
  exit 1
fi

commit=$(git describe --always --dirty --abbrev=12 --exclude='*' 2>/dev/null || true)
for name in validator runner; do
  image=$REGISTRY/quorumbench-$name:$TAG
  case $1 in
  build)
    "${engine[@]}" build --file images/Containerfile --target "$name" --tag "$image" \
      --build-arg "SOURCE_COMMIT=$commit" ${build_args[@]+"${build_args[@]}"} .
    ;;
  push) "${engine[@]}" push "$image" ;;
  kind)
    archive=$(mktemp -d)/image.tar
    if [[ ${engine[0]} == *buildah ]]; then
      "${engine[@]}" push "$image" "docker-archive:$archive:$image"
    else
      "${engine[@]}" save --output "$archive" "$image"
    fi
    kind load image-archive "$archive"
    rm -r "$(dirname "$archive")"
    ;;
  esac
done
