#!/bin/sh
# Fills target/image with the image's files: the binary, its shared libraries and the CA certificates.
# Usage: stage.sh [BINARY]    With no BINARY, it builds one first.
set -eu

checkout=$(cd "$(dirname "$0")/../.." && pwd)
root=$checkout/target/image
binary=${1:-$checkout/target/release/sexton}
if [ $# -eq 0 ]; then
    (cd "$checkout" && cargo build --release --locked --target-dir target)
fi
libraries=$(ldd "$binary")

rm -rf "$root"
install -D -m 755 "$binary" "$root/usr/local/bin/sexton"
for library in $(echo "$libraries" | grep -o '/[^ ]*'); do
    install -D -m 755 "$library" "$root$library"
done
install -D -m 644 "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" "$root/etc/ssl/certs/ca-certificates.crt"
install -D -m 644 "$checkout/LICENSE" "$root/licenses/sexton"
echo "Staged $root"
