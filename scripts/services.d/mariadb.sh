# shellcheck shell=bash
# MariaDB, from Debian. The core package has the server, and no system service.

# shellcheck source=scripts/mysql-family.sh
. "$SCRIPTS/mysql-family.sh"

install_it() {
  need_debian /usr/sbin/mariadbd mariadb-server-core
  need_debian my_print_defaults mariadb-client-core
}

create() { mariadb-install-db "${COMMON[@]}" --skip-test-db --skip-name-resolve; }

serve() { serve_with /usr/sbin/mariadbd --debug-no-sync; }
