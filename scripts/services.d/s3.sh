# shellcheck shell=bash
# An S3 server with the bucket "tranche": SeaweedFS, from conda-forge.

install_it() {
  need_conda seaweedfs weed seaweedfs
  need_debian curl curl
}

create() {
  cat >"$DIR/identities.json" <<END
{"identities": [{"name": "tranche", "actions": ["Admin", "Read", "Write", "List"],
                 "credentials": [{"accessKey": "tranche", "secretKey": "$PASSWORD"}]}]}
END
}

# Its parts talk to each other over ports of their own.
serve() {
  local part ports=()
  for part in {master,volume,filer}.port{,.grpc} s3.port.grpc; do ports+=("-$part=$(claim_port)"); done
  cd "$DIR" && exec "$TOOLS/seaweedfs/bin/weed" server -dir . -ip "$HOST" -s3 -s3.port "$PORT" "${ports[@]}" \
    -s3.config identities.json -s3.port.iceberg 0 -s3.localSocket s3.sock -filer.localSocket filer.sock \
    -master.peers none -master.telemetry=false -master.volumeSizeLimitMB 256 -volume.max 30 -volume.minFreeSpace 0
}

request() {
  curl -fsS -m 20 --noproxy '*' --aws-sigv4 aws:amz:us-east-1:s3 --user "tranche:$PASSWORD" \
    -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "http://$HOST:$PORT/$1" "${@:2}"
}

# It answers before it can store anything.
ready() { (request tranche -I || request tranche -X PUT) && request tranche/ready -X PUT -d ready; }

variables() { echo "TRANCHE_TEST_S3=s3://tranche:$PASSWORD@$HOST:$PORT?tls=false"; }
