# shellcheck shell=bash
# PostgreSQL, from Debian.

# An immediate shutdown: the next start recovers from the log, and no backend outlives the server.
export CRASH_SIGNAL=QUIT

# The server refuses to run as root.
AS_OWNER=()
[[ $EUID != 0 ]] || AS_OWNER=(setpriv --reuid postgres --regid postgres --clear-groups)

program() { printf '%s\n' /usr/lib/postgresql/*/bin/"$1" | sort -V | tail -1; }

install_it() { need_debian "$(program initdb)" postgresql; }

create() {
  cp "$TLS/server.key" "$DIR/server.key"
  echo "$PASSWORD" >"$DIR/password"
  [[ $EUID != 0 ]] || chown -R postgres "$DIR"
  cd "$DIR" && "${AS_OWNER[@]}" "$(program initdb)" -D data -U tranche --pwfile password -A scram-sha-256 \
    -E UTF8 --locale C.UTF-8 --no-sync
  echo "host all all all scram-sha-256" >"$DIR/data/pg_hba.conf"
}

# Without fsync, commits still outlive a crash of the server, which is all that a test can cause.
serve() {
  cd "$DIR" && exec "${AS_OWNER[@]}" "$(program postgres)" -D data -h "$HOST" -p "$PORT" -k '' \
    -c fsync=off -c full_page_writes=off -c max_connections=400 -c shared_buffers=256MB -c jit=off \
    -c autovacuum_naptime=10min -c timezone=UTC \
    -c ssl=on -c ssl_cert_file="$TLS/server.crt" -c ssl_key_file="$DIR/server.key"
}

ready() { "$(program pg_isready)" -h "$HOST" -p "$PORT" -U tranche -d postgres; }

variables() { echo "TRANCHE_TEST_POSTGRES=postgres://tranche:$PASSWORD@$HOST:$PORT/postgres"; }
