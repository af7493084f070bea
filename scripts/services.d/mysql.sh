# shellcheck shell=bash
# MySQL 8.4, from conda-forge: Debian has none.

# shellcheck source=scripts/mysql-family.sh
. "$SCRIPTS/mysql-family.sh"

install_it() { need_conda mysql mysqld mysql-server=8.4; }

create() { "$TOOLS/mysql/bin/mysqld" "${COMMON[@]}" --initialize-insecure --innodb-flush-method=nosync; }

# The log writer's own threads spin while they wait.
serve() { serve_with "$TOOLS/mysql/bin/mysqld" --mysqlx=OFF --innodb-log-writer-threads=OFF; }
