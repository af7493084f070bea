# shellcheck shell=bash
# One Kafka broker that is its own controller, from Apache Kafka's jars on Maven Central.
# It has a plain listener, and one with TLS and SASL on a second port.

JARS=$TOOLS/kafka-$(md5sum <"$SCRIPTS/services.d/kafka/pom.xml" | cut -c-8)

# A short life on few cores: the optimizing compiler and a concurrent collector would cost more than they save.
JAVA=(java -Xmx384m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -cp "$JARS/*"
  -Dorg.slf4j.simpleLogger.defaultLogLevel=warn)

install_it() {
  need_debian java default-jre-headless
  [[ -d $JARS ]] && return
  need_debian mvn maven
  echo "Installing Kafka" >&2
  mvn -B -q -f "$SCRIPTS/services.d/kafka/pom.xml" -DoutputDirectory="$JARS.partial" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies >&2 ||
    fail "could not fetch Kafka's jars from Maven Central"
  mv "$JARS.partial" "$JARS"
}

create() {
  local secure controller
  secure=$(claim_port) controller=$(claim_port)
  echo "$secure" >"$DIR/secure-port"
  cat "$TLS/server.key" "$TLS/server.crt" >"$DIR/server.pem"
  cat >"$DIR/server.properties" <<END
process.roles=broker,controller
node.id=1
log.dirs=$DIR/data
listeners=PLAIN://$HOST:$PORT,SECURE://$HOST:$secure,CONTROLLER://$HOST:$controller
listener.security.protocol.map=PLAIN:PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:PLAINTEXT
inter.broker.listener.name=PLAIN
controller.listener.names=CONTROLLER
controller.quorum.voters=1@$HOST:$controller
ssl.keystore.type=PEM
ssl.keystore.location=$DIR/server.pem
sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.secure.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
log.cleaner.backoff.ms=500
log.cleaner.dedupe.buffer.size=8000000
num.network.threads=1
num.io.threads=2
# After a crash, the broker can register again only once its old session has run out.
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=6000
END
  "${JAVA[@]}" kafka.tools.StorageTool format --config "$DIR/server.properties" --cluster-id dHJhbmNoZS10ZXN0LWJlZA \
    --add-scram "SCRAM-SHA-512=[name=tranche,password=$PASSWORD]"
}

serve() { exec "${JAVA[@]}" kafka.Kafka "$DIR/server.properties"; }

# The broker opens its ports last.
ready() { [[ $(ss -Hltn "sport = :$PORT") && $(ss -Hltn "sport = :$(<"$DIR/secure-port")") ]]; }

variables() {
  echo "TRANCHE_TEST_KAFKA=kafka://$HOST:$PORT"
  echo "TRANCHE_TEST_KAFKA_SECURE=kafka://tranche:$PASSWORD@$HOST:$(<"$DIR/secure-port")?ssl.ca.location=$TLS/ca.crt"
}
