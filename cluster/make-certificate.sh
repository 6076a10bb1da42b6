#!/usr/bin/env bash
# Make FOLDER/tls.crt and FOLDER/tls.key, which the scheduler, the workers and the driver all use.
# Whoever can read the key can run code on the cluster.
set -euo pipefail
folder=${1:?usage: make-certificate.sh FOLDER}
umask 077
mkdir -p "$folder"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# It is valid for a year, and since 1970, so that a host whose clock is behind accepts it too.
# Before OpenSSL 3.4 only `openssl ca` can set that date, and it needs these files.
(
  cd "$scratch"
  touch issued
  echo 01 >serial
  printf '%s\n' '[own]' database=issued serial=serial new_certs_dir=. default_md=sha256 \
    policy=names '[names]' commonName=supplied '[uses]' basicConstraints=CA:true >settings
  openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=geopac \
    -keyout tls.key -out request &&
    openssl ca -batch -notext -config settings -name own -extensions uses -selfsign \
      -keyfile tls.key -startdate 700101000000Z -days 365 -in request -out tls.crt
) 2>"$scratch/log" || { cat "$scratch/log" >&2; exit 1; }
cp "$scratch/tls.key" "$scratch/tls.crt" "$folder"
