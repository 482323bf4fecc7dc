# shellcheck shell=bash

# place ROOT PATH PROGRAM: puts the program at PATH in the tree at ROOT, with the libraries that it loads.
place() {
  local program library
  program=$(command -v "$3")
  install -D "$program" "$1$2"
  for library in $(ldd "$program" 2>/dev/null | grep -o '/[^ ]*'); do
    install -D "$library" "$1$(realpath --no-symlinks "$library")"
  done
}
