# shellcheck shell=bash
# What the scripts share: installing programs, waiting, and packing images.

# Programs from conda-forge live here, one prefix for each group, so that their libraries never conflict.
TOOLS=${TRANCHE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/tranche-tools}

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# retry CMD...: runs CMD until it succeeds, for about two minutes.
retry() {
  for _ in {1..480}; do
    "$@" &>/dev/null && return
    sleep 0.25
  done
  fail "gave up waiting for: $*"
}

# need_debian PROGRAM PACKAGE: installs PACKAGE unless PROGRAM, a name or a path, is there already.
# Asking for the program leaves a rival package that provides it, such as Docker's containerd, in place.
need_debian() {
  [[ $1 == /* && -e $1 || $(PATH=$PATH:/usr/sbin:/sbin command -v "$1") ]] && return
  [[ $EUID == 0 ]] || fail "$1 is missing. As root, run: apt-get install $2"
  echo "Installing $2" >&2
  (
    # Debian would start the package's daemon, and make a PostgreSQL cluster of its own. The tests want neither.
    forbid /usr/sbin/policy-rc.d $'#!/bin/sh\nexit 101'
    forbid /etc/postgresql-common/createcluster.d/tranche.conf 'create_main_cluster = false'
    apt-get update -qq &&
      DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends --no-remove "$2" >/dev/null
  ) || fail "could not install the Debian package $2"
}

# forbid FILE TEXT: writes FILE, unless the machine has its own, until the calling subshell ends.
forbid() {
  [[ -e $1 ]] && return
  install -D -m 755 /dev/stdin "$1" <<<"$2"
  TEMPORARY+=("$1")
  trap 'rm -f "${TEMPORARY[@]}"' EXIT
}

# need_conda PREFIX PROGRAM PACKAGE...: installs the packages into $TOOLS/PREFIX unless its bin/PROGRAM is there.
need_conda() {
  local prefix=$TOOLS/$1 program=$2
  shift 2
  [[ -x $prefix/bin/$program ]] && return
  command -v micromamba >/dev/null ||
    fail "micromamba is missing. Install it (see the Mamba project's installation guide), put it on PATH and" \
      "run this again. It is used to install, from conda-forge: $*"
  echo "Installing $*" >&2
  micromamba create -y -q -p "$prefix" --override-channels -c conda-forge "$@" >/dev/null ||
    fail "could not install $* from conda-forge"
}

# What the cargo feature `kafka` needs, to compile librdkafka and link it.
need_build_tools() {
  need_debian g++ g++
  need_debian make make
  need_debian pkg-config pkg-config
  pkg-config --exists openssl || need_debian /usr/include/openssl/ssl.h libssl-dev
  pkg-config --exists zlib || need_debian /usr/include/zlib.h zlib1g-dev
}

need_kubernetes_clients() {
  need_conda clients helm kubernetes-client=1.34 kubernetes-helm
  PATH=$TOOLS/clients/bin:$PATH
}

# pack_image NAME DIR [ENTRYPOINT [USER]]: prints an archive, as `docker save` would, of an image that holds DIR.
pack_image() {
  local name=$1 root=$2 entrypoint=${3:-} user=${4:-} dir digest
  dir=$(mktemp -d)
  tar -C "$root" --owner 0 --group 0 --numeric-owner -cf "$dir/layer.tar" .
  digest=$(sha256sum "$dir/layer.tar" | cut -d' ' -f1)
  cat >"$dir/config.json" <<END
{"architecture": "$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')", "os": "linux",
 "config": {"Env": ["PATH=/usr/local/bin:/usr/bin:/bin"], "User": "$user",
            "Entrypoint": [${entrypoint:+\"$entrypoint\"}]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$digest"]}}
END
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$name\"], \"Layers\": [\"layer.tar\"]}]" >"$dir/manifest.json"
  tar -C "$dir" -c config.json manifest.json layer.tar
  rm -r "$dir"
}

# Debian's other build of busybox needs libraries, which an image does not have.
need_busybox() { need_debian /usr/share/doc/busybox-static/copyright busybox-static; }

# busybox_image NAME [ENTRYPOINT]: prints an image with a shell and the usual commands. Its /pause waits for a signal.
busybox_image() {
  local root applet
  root=$(mktemp -d)
  chmod 755 "$root"
  mkdir -m 1777 "$root/tmp"
  install -D /bin/busybox "$root/bin/busybox"
  for applet in $(/bin/busybox --list); do [[ -e $root/bin/$applet ]] || ln -s busybox "$root/bin/$applet"; done
  install /dev/stdin "$root/pause" <<<$'#!/bin/sh\ntrap "exit 0" TERM INT\nsleep 2147483647 & wait'
  pack_image "$1" "$root" "${2:-}"
  rm -r "$root"
}

# Prints the comment that opens the running script.
usage() {
  sed -n '2,/^[^#]/s/^# \?//p' "$0" >&2
  exit 2
}
