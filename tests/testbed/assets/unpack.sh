# Usage: unpack PROGRAM PREFIX SCRATCH
# Unpacks a program's apt package, and those that it needs and the system lacks, without root.
# The program is then PREFIX/bin/PROGRAM.
set -euo pipefail
program=$1 prefix=$2 scratch=$3

# Package lists of its own, since the system's may be empty or old.
mkdir -p "$scratch/lists/partial" "$scratch/archives/partial" "$prefix/bin"
apt=(-o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch" -o Debug::NoLocking=true)
apt-get "${apt[@]}" update

case $program in
  promtool)
    # Older releases have it in `prometheus`, and newer ones in a package that `prometheus` needs.
    packages=(prometheus) binary=usr/bin/promtool ;;
  chromium)
    # Debian's launcher has absolute paths in it.
    packages=(chromium chromium-common fonts-dejavu-core) binary=usr/lib/chromium/chromium ;;
  containerd)
    # With all else that a node needs to run a Pod.
    packages=(containerd runc containernetworking-plugins busybox-static) binary=usr/bin/containerd ;;
esac
apt-get "${apt[@]}" install --yes --download-only --reinstall --no-install-recommends "${packages[@]}"
for package in "$scratch"/archives/*.deb; do
  dpkg --extract "$package" "$prefix"
done

cat > "$prefix/fonts.conf" <<CONF
<fontconfig><dir>$prefix/usr/share/fonts</dir><cachedir>$prefix/font-cache</cachedir></fontconfig>
CONF
libraries=$(find "$prefix" -name 'lib*.so*' -printf '%h\n' | sort -u | paste -sd:)
cat > "$prefix/bin/$program" <<LAUNCHER
#!/bin/sh
LD_LIBRARY_PATH="$libraries" FONTCONFIG_FILE="$prefix/fonts.conf" exec "$prefix/$binary" "\$@"
LAUNCHER
chmod +x "$prefix/bin/$program"
"$prefix/bin/$program" --version
