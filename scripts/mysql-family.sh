# shellcheck shell=bash
# What the MySQL and MariaDB services share.

COMMON=(--no-defaults --datadir="$DIR/data" --user="$(id -un)")

# serve_with SERVER [OPTION...]. With no flushing, commits still outlive a crash of the server.
serve_with() {
  cat >"$DIR/init.sql" <<END
CREATE USER IF NOT EXISTS tranche IDENTIFIED BY '$PASSWORD';
GRANT ALL ON *.* TO tranche WITH GRANT OPTION;
END
  exec "$1" "${COMMON[@]}" "${@:2}" --bind-address="$HOST" --port="$PORT" --socket="$DIR/socket" \
    --init-file="$DIR/init.sql" --skip-name-resolve --skip-log-bin --performance-schema=OFF \
    --max-connections=400 --max-connect-errors=1000000 --character-set-server=utf8mb4 \
    --innodb-buffer-pool-size=256M --innodb-flush-method=nosync --innodb-doublewrite=0 --innodb-use-native-aio=0 \
    --ssl-ca="$TLS/ca.crt" --ssl-cert="$TLS/server.crt" --ssl-key="$TLS/server.key"
}

# The server greets a client only once it has run its init file.
ready() { read -r -n 1 -t 5 <"/dev/tcp/$HOST/$PORT"; }

variables() { echo "TRANCHE_TEST_${NAME^^}=mysql://tranche:$PASSWORD@$HOST:$PORT/mysql"; }
