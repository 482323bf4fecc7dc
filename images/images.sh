#!/usr/bin/env bash
# Usage: images.sh build|push|kind|login. Reads REGISTRY and TAG, and may read PLATFORMS, BUILD_ARGS,
# ENGINE (the program that builds images) and ENGINES (the consensus engines that get one).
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
if [[ $1 == login ]]; then
  exec "${engine[@]}" login --username "${USERNAME:?name the account}" --password-stdin "${REGISTRY%%/*}"
fi
[[ -z ${PLATFORMS:-} ]] || build_args+=(--platform "$PLATFORMS")
# Docker keeps images of several platforms under a tag. Podman and Buildah keep them in a list.
is_list=false
[[ ${PLATFORMS:-} != *,* || ${engine[0]} == *docker ]] || is_list=true

commit=$(git describe --always --dirty --abbrev=12 --exclude='*' 2>/dev/null || true)
for name in validator runner ${ENGINES:-}; do
  image=$REGISTRY/quorumbench-$name:$TAG
  case $1 in
  build)
    naming=--tag
    if $is_list; then
      naming=--manifest
      # Else the list would keep the images of the last build.
      "${engine[@]}" manifest rm "$image" &>/dev/null || "${engine[@]}" rmi "$image" &>/dev/null || true
    fi
    "${engine[@]}" build --file images/Containerfile --target "$name" "$naming" "$image" \
      --build-arg "SOURCE_COMMIT=$commit" ${build_args[@]+"${build_args[@]}"} .
    ;;
  push)
    if $is_list; then "${engine[@]}" manifest push --all "$image" "docker://$image"; else "${engine[@]}" push "$image"; fi
    ;;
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
